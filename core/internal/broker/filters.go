package broker

import "github.com/tidemarkmq/tidemark/core/internal/consuming/filter"

// maxCachedFilters bounds the filters that one connection keeps parsed.
const maxCachedFilters = 64

// filters are those that a session has parsed.
type filters struct {
	parsed  map[Expression]*filter.Filter
	charged int  // for parsed
	churns  bool // it has dropped some, which requests that wait may still have
}

// parseOnce also says how much memory a request must answer for, if it waits with the filter.
func (s *Session) parseOnce(e Expression) (f *filter.Filter, keeps int, err error) {
	known := &s.filters
	if f = known.parsed[e]; f == nil {
		if f, err = e.Parse(); err != nil {
			return nil, 0, err
		}
		if known.parsed == nil || len(known.parsed) == maxCachedFilters {
			if known.churns && s.Memory != nil { // the first lot stays charged, since no request answers for those
				s.Memory.Release(known.charged)
			}
			*known = filters{parsed: map[Expression]*filter.Filter{}, churns: known.parsed != nil}
		}
		size := len(e.Text) + f.Size()
		if s.Memory != nil && !s.Memory.Take(size) {
			return f, size, nil
		}
		known.parsed[e], known.charged = f, known.charged+size
	}
	if known.churns {
		keeps = len(e.Text) + f.Size()
	}
	return f, keeps, nil
}
