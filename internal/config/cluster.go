package config

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
)

const maxNameServers = 32

// nameServers takes a list, or one text with semicolons as in Apache's namesrvAddr.
func nameServers(dst *[]string) setter {
	return func(value any) error {
		list, ok := value.([]any)
		if !ok {
			list = []any{value}
		}
		*dst = nil
		for _, item := range list {
			text, ok := item.(string)
			if !ok {
				return wrongType(item, `addresses such as ["10.0.0.7:9876"]`)
			}
			for _, s := range strings.FieldsFunc(text, func(r rune) bool { return r == ';' || r == ',' || r == ' ' }) {
				host, port, err := splitAddress(s)
				if err != nil {
					return err
				}
				if port == 0 || everywhere(host) {
					return fmt.Errorf("%q cannot be dialled; give the name server's host and port", s)
				}
				if address := net.JoinHostPort(host, strconv.Itoa(port)); !slices.Contains(*dst, address) {
					*dst = append(*dst, address)
				}
				if len(*dst) > maxNameServers {
					return fmt.Errorf("there are more than %d, which is the limit", maxNameServers)
				}
			}
		}
		return nil
	}
}
