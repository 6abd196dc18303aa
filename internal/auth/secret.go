package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"strings"
)

// A secret is secretPrefix, the token's name in base 32, "_" and 130 random bits. With the name in it, a token is
// found by one lookup, and a store needs no index of hashes.
const secretPrefix = "errata_"

var nameEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

func newSecret(name string) string {
	return secretPrefix + nameEncoding.EncodeToString([]byte(name)) + "_" + rand.Text()
}

// IdentityOf returns the token that a text would be the secret of. It reports false for a text that is no issued secret.
func IdentityOf(secret string) (_ Identity, looksIssued bool) {
	rest, hasPrefix := strings.CutPrefix(secret, secretPrefix)
	encoded, _, _ := strings.Cut(rest, "_")
	name, err := nameEncoding.DecodeString(encoded)
	if !hasPrefix || err != nil || !namePattern.Match(name) {
		return Identity{}, false
	}
	hash := sha256.Sum256([]byte(secret))
	return Identity{Name: string(name), Hash: hex.EncodeToString(hash[:])}, true
}
