package access

import (
	"crypto/rand"
	"encoding/json"
	"fmt"

	"github.com/tidemarkmq/tidemark/core/internal/catalog/sealing"
	"github.com/tidemarkmq/tidemark/core/internal/storage/store"
)

const keyPrefix = "access/user/"

// account is a stored user.
type account struct {
	*User
	sealed *sealing.Sealed // nil if the password is stored as it is
	// locked means that no key opens the password. The user's Secret is then a random one, which nobody knows.
	locked bool
}

// record is an account in the store. It has Secret or, from store.Level3 on, Sealed.
type record struct {
	User
	Secret string          `json:"secret,omitempty"`
	Sealed *sealing.Sealed `json:"sealed,omitempty"`
}

func decodeAccount(key string, value []byte, keys sealing.Keys) (account, error) {
	var r record
	if json.Unmarshal(value, &r) != nil || (r.Secret == "") == (r.Sealed == nil) { // the decoder's error could quote the secret
		return account{}, fmt.Errorf("the record %q is damaged", key)
	}
	a := account{User: &r.User, sealed: r.Sealed, locked: r.Sealed != nil}
	if a.Secret = r.Secret; a.locked {
		a.Secret = rand.Text()
	}
	return a.unlock(keys), nil
}

// unlock gives a with its password, if one of the keys opens that.
func (a account) unlock(keys sealing.Keys) account {
	if !a.locked {
		return a
	}
	u := *a.User
	password, ok := keys.Open(u.Name, a.sealed)
	if !ok {
		return a
	}
	u.Secret = password
	return account{User: &u, sealed: a.sealed}
}

// keyID is empty unless the password is sealed.
func (a account) keyID() string {
	if a.sealed == nil {
		return ""
	}
	return a.sealed.Key
}

// change stores a.
func (a account) change() store.Change {
	r := record{User: *a.User, Sealed: a.sealed}
	if a.sealed == nil {
		r.Secret = a.Secret
	}
	value, _ := json.Marshal(r) // it has nothing that could fail
	return store.Change{Key: keyPrefix + a.Name, Value: value}
}

// CountLocked counts the users in a data directory that has just been restored, whose passwords none of the keys opens.
func CountLocked(dir string, keys sealing.Keys) (count int) {
	for key, value := range store.Restored(dir, keyPrefix) {
		if a, _ := decodeAccount(key, value, keys); a.locked { // the start reports damage
			count++
		}
	}
	return count
}
