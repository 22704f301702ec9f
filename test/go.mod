module github.com/tidemarkmq/tidemark/test

go 1.26.0

replace github.com/tidemarkmq/tidemark => ../
