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
		list, err := texts(value, `addresses such as ["10.0.0.7:9876"]`)
		if err != nil {
			return err
		}
		*dst = nil
		for _, text := range list {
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
