// Package wechat takes payments through WeChat Pay's API v3, as a direct merchant in mainland China.
package wechat

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rsa"
	"fmt"
	"net/http"
	"strings"
	"time"

	"lapse/shared/provider"
	"lapse/shared/provider/internal/remote"
	"lapse/shared/provider/internal/setting"
)

const (
	defaultURL      = "https://api.mch.weixin.qq.com"
	publicKeyPrefix = "PUB_KEY_ID_"
)

// DefaultLimits stay under WeChat Pay's lowest published rate, 60 new payments a second.
var DefaultLimits = provider.Limits{Timeout: 8 * time.Second, Concurrency: 32, PerSecond: 50}

// Config holds the LAPSE_WECHAT_ settings.
type Config struct {
	MchID            string `env:"MCH_ID" help:"Merchant number."`
	AppID            string `env:"APP_ID" help:"App id that is bound to the merchant number."`
	MiniProgramAppID string `env:"MINIPROGRAM_APP_ID" help:"App id for the method miniprogram, if it is another."`
	SerialNo         string `env:"SERIAL_NO" help:"Serial number of the merchant's API certificate, in hexadecimal."`
	PrivateKey       string `env:"PRIVATE_KEY" secret:"true" help:"The merchant's API private key (apiclient_key.pem)."`
	APIv3Key         string `env:"API_V3_KEY" secret:"true" help:"The APIv3 key, 32 characters."`
	PublicKey        string `env:"PUBLIC_KEY" secret:"true" help:"WeChat Pay's public key; without it, platform certificates are downloaded."`
	PublicKeyID      string `env:"PUBLIC_KEY_ID" help:"Id of WeChat Pay's public key (PUB_KEY_ID_...)."`
	URL              string `env:"URL" envDefault:"https://api.mch.weixin.qq.com" help:"Base address of WeChat Pay's API."`
}

// Enabled reports whether any setting differs from its default.
func (c Config) Enabled() bool {
	c.URL = cmp.Or(c.URL, defaultURL)
	return c != Config{URL: defaultURL}
}

// Provider implements provider.Provider.
type Provider struct {
	base                    string
	mchID, serialNo         string
	appID, miniProgramAppID string
	privateKey              *rsa.PrivateKey
	apiV3                   cipher.AEAD
	publicKey               *rsa.PublicKey // nil if only platform certificates are used
	publicKeyID             string
	certificates            *certificates
	client                  *http.Client
}

// New checks the settings. It calls nobody: platform certificates are downloaded when first needed.
func New(config Config) (*Provider, error) {
	var read setting.Reader
	const anAppID = "an app id, in letters and digits"
	p := &Provider{
		base:       read.Address("LAPSE_WECHAT_URL", cmp.Or(config.URL, defaultURL)),
		mchID:      read.Text("LAPSE_WECHAT_MCH_ID", config.MchID, `^\d+$`, "the merchant number, in digits"),
		appID:      read.Text("LAPSE_WECHAT_APP_ID", config.AppID, `^\w+$`, anAppID),
		serialNo:   read.Text("LAPSE_WECHAT_SERIAL_NO", strings.ToUpper(config.SerialNo), `^[0-9A-F]+$`, "the API certificate's serial number, in hexadecimal"),
		privateKey: read.PrivateKey("LAPSE_WECHAT_PRIVATE_KEY", config.PrivateKey),
		client:     remote.NewClient(DefaultLimits.Concurrency),
	}
	p.miniProgramAppID = cmp.Or(read.Text("LAPSE_WECHAT_MINIPROGRAM_APP_ID", config.MiniProgramAppID, `^\w*$`, anAppID), p.appID)
	p.certificates = newCertificates(p.downloadCertificates)
	if config.PublicKey != "" || config.PublicKeyID != "" {
		p.publicKey = read.ProviderKey("LAPSE_WECHAT_PUBLIC_KEY", config.PublicKey, p.privateKey)
		p.publicKeyID = read.Text("LAPSE_WECHAT_PUBLIC_KEY_ID", config.PublicKeyID, "^"+publicKeyPrefix, "the public key's id, which starts with "+publicKeyPrefix)
	}
	apiV3Key := read.Text("LAPSE_WECHAT_API_V3_KEY", config.APIv3Key, `^[!-~]{32}$`, "exactly 32 ASCII characters")
	if err := read.Err(); err != nil {
		return nil, err
	}
	block, err := aes.NewCipher([]byte(apiV3Key))
	if err == nil {
		p.apiV3, err = cipher.NewGCM(block)
	}
	if err != nil {
		return nil, fmt.Errorf("LAPSE_WECHAT_API_V3_KEY: %w", err)
	}
	return p, nil
}
