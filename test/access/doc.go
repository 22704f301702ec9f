// Package access tests the ACL, TLS and the admin token from outside. With the
// tag java it does so with the stock Java clients and mqadmin too.
package access
