package main

import (
	"os"
	"testing"

	"github.com/tidemarkmq/tidemark/plugins"
)

func TestMain(m *testing.M) {
	plugins.ServeIfAsked()
	serveTestPolicyIfAsked()
	os.Exit(m.Run())
}
