// Package rsakey reads RSA keys, and makes and checks the signatures that WeChat Pay
// and Alipay both use: PKCS #1 v1.5 over SHA-256, in base64.
package rsakey

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
)

const minBits = 2048

// Private reads a PKCS #8 or PKCS #1 key, as PEM or bare base64.
func Private(text string) (*rsa.PrivateKey, error) {
	for _, der := range blocks(text) {
		parsed, _ := x509.ParsePKCS8PrivateKey(der)
		if key, ok := parsed.(*rsa.PrivateKey); ok {
			return key, strong(&key.PublicKey)
		}
		if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
			return key, strong(&key.PublicKey)
		}
	}
	return nil, errors.New("not an unencrypted RSA private key, as PEM or base64")
}

// Public reads a key as PEM or bare base64.
func Public(text string) (*rsa.PublicKey, error) {
	for _, der := range blocks(text) {
		parsed, _ := x509.ParsePKIXPublicKey(der)
		if key, ok := parsed.(*rsa.PublicKey); ok {
			return key, strong(key)
		}
	}
	return nil, errors.New("not an RSA public key, as PEM or base64")
}

// Certificate is a certificate for an RSA key.
type Certificate struct {
	*x509.Certificate
	Key *rsa.PublicKey
}

// Certificates reads at least one certificate. It skips those for other kinds of key, such as the
// SM2 root in Alipay's bundle.
func Certificates(text string) ([]Certificate, error) {
	var found []Certificate
	for _, der := range blocks(text) {
		certificate, err := x509.ParseCertificate(der)
		if err != nil {
			continue
		}
		if key, ok := certificate.PublicKey.(*rsa.PublicKey); ok {
			found = append(found, Certificate{certificate, key})
		}
	}
	if len(found) == 0 {
		return nil, errors.New("not an RSA certificate, as PEM or base64")
	}
	return found, nil
}

// Sign returns the signature of message.
func Sign(key *rsa.PrivateKey, message string) (string, error) {
	digest := sha256.Sum256([]byte(message))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
	return base64.StdEncoding.EncodeToString(signature), err
}

// Valid reports whether key's owner signed message.
func Valid(key *rsa.PublicKey, message, signature string) bool {
	digest := sha256.Sum256([]byte(message))
	raw, err := base64.StdEncoding.DecodeString(signature)
	return err == nil && rsa.VerifyPKCS1v15(key, crypto.SHA256, digest[:], raw) == nil
}

func blocks(text string) [][]byte {
	if der, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text)); err == nil {
		return [][]byte{der}
	}
	var found [][]byte
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		found = append(found, block.Bytes)
	}
	return found
}

func strong(key *rsa.PublicKey) error {
	if bits := key.N.BitLen(); bits < minBits {
		return fmt.Errorf("the key has %d bits, and needs %d or more", bits, minBits)
	}
	return nil
}
