package auth

import (
	"errors"
	"time"
	"unicode/utf8"

	"github.com/golang-jwt/jwt/v5"
)

const longestCustomerID = 128

var parser = jwt.NewParser(jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithExpirationRequired())

// CustomerToken returns a token for a customer, and the instant at which it ends.
func (a *Authenticator) CustomerToken(customerID string, life time.Duration) (token string, end time.Time, err error) {
	return sign(customerID, life, a.options.TokenSecret)
}

func (a *Authenticator) customer(token string) (Caller, error) {
	claims, err := verify(token, a.options.TokenSecret)
	if err != nil {
		return Caller{}, err
	}
	if claims.Subject == "" || utf8.RuneCountInString(claims.Subject) > longestCustomerID {
		return Caller{}, errors.New("the token's sub must be a customer id of 1 to 128 characters")
	}
	return Caller{Kind: Customer, CustomerID: claims.Subject, ExpiresAt: claims.ExpiresAt.Time}, nil
}

func sign(subject string, life time.Duration, secret string) (token string, end time.Time, err error) {
	end = time.Now().Add(life + time.Second - 1).Truncate(time.Second) // a JWT has whole seconds
	claims := jwt.RegisteredClaims{Subject: subject, ExpiresAt: jwt.NewNumericDate(end)}
	token, err = jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
	return token, end, err
}

func verify(token, secret string) (claims jwt.RegisteredClaims, err error) {
	_, err = parser.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return []byte(secret), nil })
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return claims, errExpired
	case errors.Is(err, jwt.ErrTokenRequiredClaimMissing):
		return claims, errors.New("the token has no exp")
	case err != nil:
		return claims, errInvalid
	default:
		return claims, nil
	}
}
