package config

import "testing"

func TestOAuthIsPartOfALogin(t *testing.T) {
	c := files{
		"ferry.yaml": `
providers:
  k: {url: "amqp://a", oauth: {token_url: "https://id/token", client_id: ferry, client_secret_file: secret, scopes: [read, write]}}
bridges:
  b: {source: {provider: k, queue: q, auth: plain}, target: "amqp://b"}`,
		"secret": "s3cret\r\n",
	}.load(t, "ferry.yaml")
	source := c.Bridges[0].Source
	o := source.Login.OAuth
	same(t, []string{o.TokenURL, o.ClientID, reveal(t, o.ClientSecret), o.Scopes, source.Params["auth"]},
		[]string{"https://id/token", "ferry", "s3cret", "read write", "plain"})
}
