// Package limits tests, from outside, that a broker refuses what is past its
// limits and outlasts clients that misbehave. It needs Linux. The soak runs with
//
//	go test -tags long -timeout 0 -run Soak -v ./limits [-soak 20m]
package limits
