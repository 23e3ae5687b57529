package stripe

import (
	"fmt"
	"math"
	"strings"
)

// toStripe turns ISO 4217 minor units into Stripe's, exactly or not at all. The two agree for
// every currency that is not named here, the zero-decimal ones included.
func toStripe(amount int64, currency string) (int64, error) {
	switch currency {
	case "ISK", "UGX": // no decimals, but Stripe counts hundredths
		if amount > math.MaxInt64/100 {
			return 0, fmt.Errorf("%d %s is too much", amount, currency)
		}
		return amount * 100, nil
	case "MGA": // two decimals, but Stripe counts whole ariary
		return amount / 100, multipleOf(100, amount, currency)
	case "BHD", "JOD", "KWD", "OMR", "TND": // three decimals, of which the last must be 0
		return amount, multipleOf(10, amount, currency)
	case "CLF", "IQD", "LYD", "UYI", "UYW": // not two decimals, and Stripe has no rule for them
		return 0, fmt.Errorf("%s cannot be paid through Stripe", currency)
	default:
		return amount, nil
	}
}

// fromStripe is the inverse of toStripe.
func fromStripe(amount int64, currency string) (int64, error) {
	switch currency = strings.ToUpper(currency); currency {
	case "ISK", "UGX":
		return amount / 100, multipleOf(100, amount, currency)
	case "MGA":
		return amount * 100, nil
	default:
		return amount, nil
	}
}

func multipleOf(step, amount int64, currency string) error {
	if amount%step != 0 {
		return fmt.Errorf("at Stripe an amount in %s must be a multiple of %d, which %d is not", currency, step, amount)
	}
	return nil
}
