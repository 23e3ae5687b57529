package wechat

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"lapse/shared/provider/internal/remote"
	"lapse/shared/provider/internal/rsakey"
)

const clockTolerance = 5 * time.Minute

// errSignature marks a message that WeChat Pay did not sign just now, unlike one that could not be checked.
var errSignature = errors.New("bad signature")

// apiError is a reply that is not 2xx.
type apiError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	status  int
	signed  bool
}

func (e *apiError) Error() string {
	text := fmt.Sprintf("wechat: HTTP %d %s %s", e.status, e.Code, e.Message)
	if !e.signed {
		text += " (not verified)"
	}
	return remote.Line(text, 300)
}

// refusedWith reports whether err has one of the codes, signed or not.
func refusedWith(err error, codes ...string) bool {
	refusal, ok := errors.AsType[*apiError](err)
	return ok && slices.Contains(codes, refusal.Code)
}

// provenBy is refusedWith for a refusal that becomes a verdict, and so must be signed.
func provenBy(err error, codes ...string) bool {
	refusal, ok := errors.AsType[*apiError](err)
	return ok && refusal.signed && slices.Contains(codes, refusal.Code)
}

// call sends a signed request, and reads the verified reply. A nil payload makes it a GET.
func (p *Provider) call[Reply any](ctx context.Context, path string, payload any) (value Reply, err error) {
	reply, err := p.send(ctx, path, payload)
	if err != nil {
		return value, err
	}
	err = verify(ctx, reply.Header, reply.Body, p.key)
	if !reply.OK() {
		return value, refusal(reply, err == nil)
	}
	if err == nil && reply.Status != http.StatusNoContent {
		err = json.Unmarshal(reply.Body, &value)
	}
	if err != nil {
		return value, fmt.Errorf("wechat: read the reply: %w", err)
	}
	return value, nil
}

func refusal(reply remote.Reply, signed bool) *apiError {
	refusal := &apiError{status: reply.Status, signed: signed}
	_ = json.Unmarshal(reply.Body, refusal) // a proxy's page has no code
	return refusal
}

func (p *Provider) send(ctx context.Context, path string, payload any) (reply remote.Reply, err error) {
	method, body := http.MethodGet, []byte(nil)
	if payload != nil {
		method = http.MethodPost
		if body, err = json.Marshal(payload); err != nil {
			return reply, err
		}
	}
	timestamp, nonce := stamp()
	signature, err := rsakey.Sign(p.privateKey, lines(method, path, timestamp, nonce, string(body)))
	if err != nil {
		return reply, err
	}
	request, err := http.NewRequestWithContext(ctx, method, p.base+path, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	request.Header.Set("Authorization", fmt.Sprintf(
		`WECHATPAY2-SHA256-RSA2048 mchid=%q,nonce_str=%q,timestamp=%q,serial_no=%q,signature=%q`,
		p.mchID, nonce, timestamp, p.serialNo, signature))
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	if p.publicKey != nil {
		request.Header.Set("Wechatpay-Serial", p.publicKeyID) // asks for a reply signed with that key
	}
	return remote.Do(p.client, request)
}

// verify checks the signature of a reply or a callback. WeChat Pay's deliberately wrong signatures
// (WECHATPAY/SIGNTEST/...) fail like any other.
func verify(ctx context.Context, header http.Header, body []byte, find func(ctx context.Context, serial string) (*rsa.PublicKey, error)) error {
	timestamp := header.Get("Wechatpay-Timestamp")
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil {
		return fmt.Errorf("%w: no timestamp", errSignature)
	}
	if time.Since(time.Unix(seconds, 0)).Abs() > clockTolerance {
		return fmt.Errorf("%w: its time is more than %s from this clock", errSignature, clockTolerance)
	}
	key, err := find(ctx, header.Get("Wechatpay-Serial"))
	if err != nil {
		return err
	}
	if !rsakey.Valid(key, lines(timestamp, header.Get("Wechatpay-Nonce"), string(body)), header.Get("Wechatpay-Signature")) {
		return errSignature
	}
	return nil
}

// key takes both kinds of serial: a merchant who is moving to a public key gets a mix.
func (p *Provider) key(ctx context.Context, serial string) (*rsa.PublicKey, error) {
	switch {
	case p.publicKey != nil && serial == p.publicKeyID:
		return p.publicKey, nil
	case serial == "" || strings.HasPrefix(serial, publicKeyPrefix):
		return nil, fmt.Errorf("%w: the key %.64q is not LAPSE_WECHAT_PUBLIC_KEY_ID", errSignature, serial)
	default:
		return p.certificates.key(ctx, serial)
	}
}

// sealed is a value encrypted with the APIv3 key.
type sealed struct {
	Nonce          string `json:"nonce"`
	AssociatedData string `json:"associated_data"`
	Ciphertext     []byte `json:"ciphertext"`
}

func (p *Provider) unseal(value sealed) ([]byte, error) {
	if len(value.Nonce) != p.apiV3.NonceSize() {
		return nil, errors.New("the encrypted part has no valid nonce")
	}
	plain, err := p.apiV3.Open(nil, []byte(value.Nonce), value.Ciphertext, []byte(value.AssociatedData))
	if err != nil {
		return nil, errors.New("LAPSE_WECHAT_API_V3_KEY does not decrypt it")
	}
	return plain, nil
}

func stamp() (timestamp, nonce string) {
	return strconv.FormatInt(time.Now().Unix(), 10), rand.Text()
}

func lines(parts ...string) string { return strings.Join(parts, "\n") + "\n" }
