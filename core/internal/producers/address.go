package producers

import "strings"

const userMark = "#user="

// Address is a client's id, and the user whose client it is. Clients choose their ids, and
// two users' may be equal, as in containers with the same address. So each user has ids of its own.
type Address struct{ ID, User string }

// ParseAddress reads what String wrote. A bare id has no User.
func ParseAddress(text string) Address {
	i := strings.LastIndex(text, userMark) // no user's name holds it, though an id may
	if i < 0 {
		return Address{ID: text}
	}
	return Address{text[:i], text[i+len(userMark):]}
}

func (a Address) String() string {
	if a.User == "" {
		return a.ID
	}
	return a.ID + userMark + a.User
}
