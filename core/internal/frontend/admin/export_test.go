package admin

// Routes lists each route as "METHOD /path".
func Routes() (all []string) {
	for _, r := range new(API).routes() {
		all = append(all, r.method+" "+r.path)
	}
	return all
}

// Parameters lists what each path takes in its query.
var Parameters = parameters
