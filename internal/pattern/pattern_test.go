package pattern

import "testing"

func TestSelects(t *testing.T) {
	for _, c := range []struct {
		filter, name string
		want         bool
	}{
		{"", "", true}, {"", "shop", true}, {"shop", "shop", true}, {"shop", "shop-1", false},
		{"shop-*", "shop-1", true}, {"shop-?", "shop-10", false}, {"[a-s]hop", "shop", true},
		{"*", "%RETRY%shop", true}, {"*", "", false}, {"[", "[", false},
	} {
		if got := Selects(c.filter, c.name); got != c.want {
			t.Errorf("%q selects %q: %v", c.filter, c.name, got)
		}
	}
}

func TestCheckFilter(t *testing.T) {
	for filter, valid := range map[string]bool{"": true, "a.b": true, "shop-[0-9]*": true, "shop.*": false, "shop[": false} {
		if err := CheckFilter(filter, "group"); (err == nil) != valid {
			t.Errorf("%q: %v", filter, err)
		}
	}
}
