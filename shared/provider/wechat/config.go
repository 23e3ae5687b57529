// Package wechat takes payments through WeChat Pay's API v3, as a direct merchant in mainland China.
package wechat

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rsa"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"lapse/shared/provider"
	"lapse/shared/provider/internal/remote"
	"lapse/shared/provider/internal/rsakey"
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
	if err := config.checkForms(); err != nil {
		return nil, err
	}
	p := &Provider{
		mchID:            config.MchID,
		serialNo:         strings.ToUpper(config.SerialNo),
		appID:            config.AppID,
		miniProgramAppID: cmp.Or(config.MiniProgramAppID, config.AppID),
		publicKeyID:      config.PublicKeyID,
		client:           remote.NewClient(DefaultLimits.Concurrency),
	}
	p.certificates = newCertificates(p.downloadCertificates)

	var err error
	if p.base, err = remote.Base("LAPSE_WECHAT_URL", cmp.Or(config.URL, defaultURL)); err != nil {
		return nil, err
	}
	if p.privateKey, err = rsakey.Private("LAPSE_WECHAT_PRIVATE_KEY", config.PrivateKey); err != nil {
		return nil, err
	}
	block, err := aes.NewCipher([]byte(config.APIv3Key))
	if err == nil {
		p.apiV3, err = cipher.NewGCM(block)
	}
	if err != nil {
		return nil, fmt.Errorf("LAPSE_WECHAT_API_V3_KEY: %w", err)
	}
	if config.PublicKey == "" && config.PublicKeyID == "" {
		return p, nil
	}
	if !strings.HasPrefix(config.PublicKeyID, publicKeyPrefix) {
		return nil, errors.New("LAPSE_WECHAT_PUBLIC_KEY_ID must be the public key's id, which starts with " + publicKeyPrefix)
	}
	if p.publicKey, err = rsakey.Public("LAPSE_WECHAT_PUBLIC_KEY", config.PublicKey); err != nil {
		return nil, err
	}
	if p.publicKey.Equal(&p.privateKey.PublicKey) {
		return nil, errors.New("LAPSE_WECHAT_PUBLIC_KEY is the merchant's own public key, and must be WeChat Pay's")
	}
	return p, nil
}

func (c Config) checkForms() error {
	for _, setting := range []struct{ name, value, form, want string }{
		{"MCH_ID", c.MchID, `^\d+$`, "the merchant number, in digits"},
		{"APP_ID", c.AppID, `^\w+$`, "an app id, in letters and digits"},
		{"MINIPROGRAM_APP_ID", c.MiniProgramAppID, `^\w*$`, "an app id, in letters and digits"},
		{"SERIAL_NO", c.SerialNo, `^[[:xdigit:]]+$`, "the API certificate's serial number, in hexadecimal"},
		{"API_V3_KEY", c.APIv3Key, `^[!-~]{32}$`, "exactly 32 ASCII characters"},
	} {
		if !regexp.MustCompile(setting.form).MatchString(setting.value) {
			return fmt.Errorf("LAPSE_WECHAT_%s must be %s", setting.name, setting.want)
		}
	}
	return nil
}
