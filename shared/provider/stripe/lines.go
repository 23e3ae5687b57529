package stripe

import (
	"cmp"
	"fmt"
	"strings"

	sdk "github.com/stripe/stripe-go/v86"

	"lapse/shared/provider"
	"lapse/shared/provider/internal/remote"
)

const (
	maxLines       = 100
	maxQuantity    = 999_999
	maxName        = 250
	maxDescription = 500
)

type lineItem = sdk.CheckoutSessionCreateLineItemParams

// lineItems sum to exactly total, the payment's amount in Stripe's units. Where Stripe cannot take
// the lines as they are, as with a discount, there is one for the total, which names them.
func lineItems(payment provider.Payment, total int64) []*lineItem {
	whole := []*lineItem{newLineItem(payment, payment.Description, describe(payment.Lines), 1, total)}
	var items []*lineItem
	left := total
	for i, line := range payment.Lines {
		if i == maxLines-1 && len(payment.Lines) > maxLines {
			rest := payment.Lines[i:]
			return append(items, newLineItem(payment, fmt.Sprintf("+ %d", len(rest)), describe(rest), 1, left))
		}
		price, err := toStripe(line.Price, payment.Currency)
		if err != nil || price < 0 || line.Quantity < 1 || line.Quantity > maxQuantity || price > left/line.Quantity {
			return whole
		}
		left -= price * line.Quantity
		items = append(items, newLineItem(payment, line.Name, "", line.Quantity, price))
	}
	if left != 0 || items == nil {
		return whole
	}
	return items
}

func newLineItem(payment provider.Payment, name, description string, quantity, price int64) *lineItem {
	return &lineItem{
		Quantity: &quantity,
		PriceData: &sdk.CheckoutSessionCreateLineItemPriceDataParams{
			Currency:   new(strings.ToLower(payment.Currency)),
			UnitAmount: &price,
			ProductData: &sdk.CheckoutSessionCreateLineItemPriceDataProductDataParams{
				Name:        new(cmp.Or(remote.Line(name, maxName), payment.OrderID)),
				Description: optional(description),
			},
		},
	}
}

// describe uses no words of its own, since the buyer's language is not known.
func describe(lines []provider.Line) string {
	names := make([]string, len(lines))
	for i, line := range lines {
		names[i] = line.Name
		if line.Quantity > 1 {
			names[i] = fmt.Sprintf("%d × %s", line.Quantity, line.Name)
		}
	}
	return remote.Line(strings.Join(names, ", "), maxDescription)
}

// optional leaves out an empty text, which Stripe would refuse.
func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
