package wechat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"lapse/shared/order"
	"lapse/shared/provider"
	"lapse/shared/provider/internal/remote"
	"lapse/shared/provider/internal/rsakey"
)

const (
	methodNative      = "native"
	methodJSAPI       = "jsapi"
	methodMiniProgram = "miniprogram"
	methodH5          = "h5"

	currency       = "CNY"
	maxDescription = 127
	linkLife       = 2 * time.Hour
	h5LinkLife     = 5 * time.Minute
)

var chinaTime = time.FixedZone("UTC+8", 8*60*60)

// Terms implements provider.Provider.
func (p *Provider) Terms() provider.Terms {
	return provider.Terms{
		Methods:    p.methods,
		NeedOpenID: []string{methodJSAPI, methodMiniProgram},
		Currencies: []string{currency},
		MinLife:    2 * time.Minute, // WeChat Pay silently lengthens less than one minute
		MaxLife:    15 * 24 * time.Hour,

		RefundSpacing: time.Minute,
		RefundOverdue: 7 * 24 * time.Hour, // a bank card takes up to three working days
	}
}

type createRequest struct {
	AppID       string `json:"appid"`
	MchID       string `json:"mchid"`
	Description string `json:"description"`
	OutTradeNo  string `json:"out_trade_no"`
	TimeExpire  string `json:"time_expire"`
	NotifyURL   string `json:"notify_url"`
	Amount      amount `json:"amount"`
	Payer       struct {
		OpenID string `json:"openid"`
	} `json:"payer,omitzero"`
	Scene struct {
		ClientIP string `json:"payer_client_ip"`
		H5       struct {
			Type string `json:"type"`
		} `json:"h5_info"`
	} `json:"scene_info,omitzero"`
}

type createReply struct {
	CodeURL  string `json:"code_url"`
	PrepayID string `json:"prepay_id"`
	H5URL    string `json:"h5_url"`
}

// Create implements provider.Provider. A repeat voids the earlier code.
func (p *Provider) Create(ctx context.Context, payment provider.Payment) (provider.Opened, error) {
	endpoint, request, err := p.createRequest(payment)
	if err != nil {
		return provider.Opened{}, fmt.Errorf("%w: %w", provider.ErrRejected, err)
	}
	reply, err := p.call[createReply](ctx, "/v3/pay/transactions/"+endpoint, request)
	switch {
	case provenBy(err, "PARAM_ERROR", "INVALID_REQUEST", "APPID_MCHID_NOT_MATCH", "MCH_NOT_EXISTS", "NO_AUTH", "NOAUTH",
		"OPENID_MISMATCH", "RULE_LIMIT", "RULELIMIT", "ACCOUNT_ERROR", "ACCOUNTERROR", "TRADE_ERROR"):
		return provider.Opened{}, fmt.Errorf("%w: %w", provider.ErrRejected, err)
	case provenBy(err, codesClosed...), provenBy(err, "OUT_TRADE_NO_USED"):
		return provider.Opened{}, fmt.Errorf("%w: %w", provider.ErrSpoilt, err)
	case err != nil:
		return provider.Opened{}, err
	case endpoint == methodNative && reply.CodeURL != "":
		return provider.Opened{Link: order.Link{QR: reply.CodeURL}, LinkLife: linkLife}, nil
	case endpoint == methodH5 && remote.IsWebURL(reply.H5URL):
		link := reply.H5URL + "&redirect_url=" + url.QueryEscape(payment.ReturnURL)
		return provider.Opened{Link: order.Link{URL: link}, LinkLife: h5LinkLife}, nil
	case endpoint == methodJSAPI && reply.PrepayID != "":
		params, err := p.inAppParams(request.AppID, reply.PrepayID)
		return provider.Opened{Link: order.Link{Params: params}, LinkLife: linkLife}, err
	default:
		return provider.Opened{}, errors.New("wechat: the reply has no link")
	}
}

func (p *Provider) createRequest(payment provider.Payment) (endpoint string, request createRequest, err error) {
	if payment.Currency != currency {
		return "", request, errors.New("the only currency of WeChat Pay is " + currency)
	}
	request = createRequest{
		AppID:       p.appID,
		MchID:       p.mchID,
		Description: cmp.Or(remote.Line(strings.Map(withoutEmoji, payment.Description), maxDescription), payment.OrderID),
		OutTradeNo:  payment.ID,
		TimeExpire:  payment.ExpiresAt.In(chinaTime).Format(time.RFC3339),
		NotifyURL:   payment.CallbackURL,
		Amount:      amount{Total: payment.Amount, Currency: currency},
	}
	switch payment.Method {
	case methodNative:
		return methodNative, request, nil
	case methodH5:
		if payment.ClientIP == "" {
			return "", request, errors.New("the method h5 needs the buyer's IP address")
		}
		request.Scene.ClientIP, request.Scene.H5.Type = payment.ClientIP, "Wap"
		return methodH5, request, nil
	case methodJSAPI, methodMiniProgram:
		if payment.OpenID == "" {
			return "", request, fmt.Errorf("the method %s needs an openid", payment.Method)
		}
		if payment.Method == methodMiniProgram {
			request.AppID = p.miniProgramAppID
		}
		request.Payer.OpenID = payment.OpenID
		return methodJSAPI, request, nil
	default:
		return "", request, fmt.Errorf("unknown method %q", payment.Method)
	}
}

// withoutEmoji drops the characters of four bytes, which WeChat Pay refuses.
func withoutEmoji(r rune) rune {
	if r > 0xFFFF {
		return -1
	}
	return r
}

// inAppParams are the arguments of WeixinJSBridge's getBrandWCPayRequest and of wx.requestPayment.
func (p *Provider) inAppParams(appID, prepayID string) (map[string]string, error) {
	timestamp, nonce := stamp()
	prepay := "prepay_id=" + prepayID
	signature, err := rsakey.Sign(p.privateKey, lines(appID, timestamp, nonce, prepay))
	return map[string]string{
		"appId": appID, "timeStamp": timestamp, "nonceStr": nonce, "package": prepay, "signType": "RSA", "paySign": signature,
	}, err
}
