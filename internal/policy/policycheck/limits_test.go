package policycheck_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidemarkmq/tidemark/internal/policy/policycheck"
	api "github.com/tidemarkmq/tidemark/pluginapi"
)

// Limit: A text in an answer: a reason, a warning, or a conflict's problem or cure
// Limit: Conflicts in a plan
func TestPlanLimits(t *testing.T) {
	longest := strings.Repeat("x", 1024)
	for name, grow := range map[string]func(*api.Plan){
		"":          func(*api.Plan) {},
		"reason":    func(p *api.Plan) { p.Reason += "x" },
		"warning":   func(p *api.Plan) { p.Warning += "x" },
		"problem":   func(p *api.Plan) { p.Conflicts[0].Problem += "x" },
		"cure":      func(p *api.Plan) { p.Conflicts[0].Cure += "x" },
		"conflicts": func(p *api.Plan) { p.Conflicts = append(p.Conflicts, p.Conflicts[0]) },
	} {
		plan := api.Plan{Reason: longest, Warning: longest, Conflicts: slices.Repeat([]api.Conflict{{Problem: longest, Cure: longest}}, 100)}
		grow(&plan)
		if err := policycheck.CheckPlan(api.MergeFacts{Group: "g"}, plan); (err == nil) != (name == "") {
			t.Errorf("%q: %v", name, err)
		}
	}
}
