package simulator

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"math/big"
	"sync"
	"time"
)

// Mode is how Lapse learns the key that WeChat Pay or Alipay signs with.
type Mode string

// The modes.
const (
	PublicKey    Mode = "public key"
	Certificates Mode = "certificates"
)

// The keys are made once in a process, and only if needed, because that is slow.
var (
	// MerchantKey signs Lapse's requests.
	MerchantKey = sync.OnceValue(newKey)
	// ProviderKey signs WeChat Pay's and Alipay's replies and callbacks.
	ProviderKey = sync.OnceValue(newKey)
	// otherKey is a certificate authority's, or the provider's after a rotation.
	otherKey = sync.OnceValue(newKey)
)

var chinaTime = time.FixedZone("", 8*60*60)

func newKey() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) }

// PrivatePEM is key in PKCS #8.
func PrivatePEM(key *rsa.PrivateKey) string {
	return asPEM("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))
}

// PublicPEM is the public half of key.
func PublicPEM(key *rsa.PrivateKey) string {
	return asPEM("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(&key.PublicKey)))
}

func asPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// issuer is the name of the authority behind every certificate, in RFC 2253's form.
const issuer = "CN=Simulator Root,OU=Certification Authority,O=Simulator,C=CN"

func certificatePEM(key crypto.PublicKey, serial int64, authority bool) string {
	root := &x509.Certificate{Subject: pkix.Name{
		Country: []string{"CN"}, Organization: []string{"Simulator"}, OrganizationalUnit: []string{"Certification Authority"}, CommonName: "Simulator Root",
	}}
	return asPEM("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, &x509.Certificate{
		SerialNumber:          big.NewInt(serial),
		Subject:               pkix.Name{CommonName: "Simulator"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		IsCA:                  authority,
		BasicConstraintsValid: true,
	}, root, key, otherKey())))
}

func sign(key *rsa.PrivateKey, text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.StdEncoding.EncodeToString(must(key.Sign(nil, sum[:], crypto.SHA256)))
}

func signedByMerchant(text, signature string) bool {
	raw, _ := base64.StdEncoding.DecodeString(signature)
	sum := sha256.Sum256([]byte(text))
	return rsa.VerifyPKCS1v15(&MerchantKey().PublicKey, crypto.SHA256, sum[:], raw) == nil
}
