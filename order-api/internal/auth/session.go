package auth

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// SessionCookie is the name of the console's cookie.
const SessionCookie = "lapse_console"

const sessionLife = 12 * time.Hour

// Login returns the console's cookie for an API key. It is signed with that key too, so removing the key ends it.
func (a *Authenticator) Login(apiKey string) (http.Cookie, error) {
	if apiKey = strings.TrimSpace(apiKey); !a.isKey(apiKey) {
		return http.Cookie{}, errors.New("that is not the API key")
	}
	token, _, err := sign(SessionCookie, sessionLife, a.options.SessionSecret+apiKey)
	return a.cookie(token, int(sessionLife.Seconds())), err
}

// Logout returns the cookie that removes the console's.
func (a *Authenticator) Logout() http.Cookie { return a.cookie("", -1) }

// CheckSameSite refuses a browser's request that another origin caused, whatever its method.
func (a *Authenticator) CheckSameSite(r *http.Request) error {
	if a.sameSite.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil {
		return ErrCrossSite
	}
	return nil
}

func (a *Authenticator) operator(r *http.Request) (Caller, error) {
	cookie, err := r.Cookie(SessionCookie)
	if err != nil {
		return Caller{}, errMissing
	}
	for _, key := range a.options.APIKeys {
		if claims, err := verify(cookie.Value, a.options.SessionSecret+key); err == nil {
			return Caller{Kind: Operator, ExpiresAt: claims.ExpiresAt.Time}, a.CheckSameSite(r)
		}
	}
	return Caller{}, errors.New("the console's session has ended: log in again")
}

func (a *Authenticator) cookie(value string, maxAge int) http.Cookie {
	return http.Cookie{
		Name: SessionCookie, Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: strings.HasPrefix(a.options.Links.PublicURL, "https:"),
	}
}

// sameSiteCheck trusts the public origin, which behind a proxy may differ from the Host header.
func sameSiteCheck(publicURL string) *http.CrossOriginProtection {
	check := http.NewCrossOriginProtection()
	if address, err := url.Parse(publicURL); err == nil {
		_ = check.AddTrustedOrigin(address.Scheme + "://" + address.Host) // the settings have been checked
	}
	return check
}
