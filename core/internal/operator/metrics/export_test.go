package metrics

// Types gives each metric's type, under the name that Prometheus sees.
func Types() map[string]string {
	suffixes := map[string]string{"ms": "_milliseconds", "s": "_seconds", "By": "_bytes"}
	types := map[string]string{}
	for _, d := range catalog {
		types[d.name+suffixes[d.unit]] = map[bool]string{counter: "counter", gauge: "gauge"}[d.counter]
	}
	for _, d := range distributions {
		types[d.name+suffixes[d.unit]] = "histogram"
	}
	return types
}
