// Package sealing encrypts stored users' passwords with keys that are kept outside the data directory.
package sealing

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"errors"
)

// Key is AES-256-GCM under a key that is derived from a line of text.
type Key struct {
	// ID names the key, and is no secret.
	ID string
	// Borrowed means that the text is replication's secret.
	Borrowed bool

	aead cipher.AEAD
}

// Sealed is a password as it is stored.
type Sealed struct {
	Key  string `json:"key"`  // its ID
	Data []byte `json:"data"` // the nonce, the ciphertext and the tag
}

func newKey(text string) (*Key, error) {
	id, idErr := hkdf.Key(sha256.New, []byte(text), nil, "tidemark sealing id 1", 8)
	secret, err := hkdf.Key(sha256.New, []byte(text), nil, "tidemark sealing key 1", 32)
	if err := errors.Join(idErr, err); err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(secret)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Key{ID: hex.EncodeToString(id), aead: aead}, err
}

// Seal encrypts a password, so that it opens only as that user's.
func (k *Key) Seal(user, password string) *Sealed {
	return &Sealed{k.ID, k.aead.Seal(nil, nil, []byte(password), []byte(user))}
}

// Keys are those that a node has, best first.
type Keys []*Key

// Find returns the key with an id, or nil.
func (keys Keys) Find(id string) *Key {
	for _, k := range keys {
		if k.ID == id {
			return k
		}
	}
	return nil
}

// IDs lists the keys' ids.
func (keys Keys) IDs() (ids []string) {
	for _, k := range keys {
		ids = append(ids, k.ID)
	}
	return ids
}

// Open undoes Seal, if one of the keys can.
func (keys Keys) Open(user string, s *Sealed) (password string, ok bool) {
	k := keys.Find(s.Key)
	if k == nil {
		return "", false
	}
	opened, err := k.aead.Open(nil, nil, s.Data, []byte(user))
	return string(opened), err == nil
}
