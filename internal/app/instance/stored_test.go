package instance

import (
	"strings"
	"testing"
)

func create(name, keys string) string {
	return `POST /v1/bridges {"name":"` + name + `","definition":{` + keys + `}}`
}

const inToOut = `"source":"queue:in","target":"queue:out"`

func TestAStoredBridgeFollowsTheConfigAndOutlivesARestart(t *testing.T) {
	const named = "endpoints: {exit: 'queue:out'}"
	r := start(t, named, "defaults: {bridges: {qos: duplicate-okay}}")
	r.want(200, `{"name":"exit","url":"queue:out"}`, "GET /v1/endpoints")
	r.want(200, `{"guarantee":{`, `POST /v1/bridge-checks {"connect":true,"definition":{`+inToOut+`}}`)
	r.want(200, `"defined_in":"console"`, create("b", `"source":"queue:in","target":"exit","batch":{"size":7}`))
	r.want(409, "already", create("b", inToOut))
	r.want(200, "", create("other", `"source":"queue:x","target":"queue:y"`))
	r.restart()
	r.send("queues/in", "1")
	r.expect("out", "1")
	r.want(200, `"qos":"duplicate-okay"`, "GET /v1/bridges/b")
	r.want(200, `"definition":{"batch":{"size":7},"source":"queue:in","target":"exit"}`, "GET /v1/bridges/b/definition")

	if changes := r.reload(); !strings.Contains(changes, "bridge b, which fails") {
		t.Error(changes)
	}
	r.restart()
	r.want(200, `"state":"failed","detail":"its stored definition does not fit the config: target: `, "GET /v1/bridges/b")
	r.want(409, "cannot run", "POST /v1/bridges/b/start")
	r.send("queues/in", "2")
	r.send("queues/x", "3")
	r.expect("y", "3")
	r.want(200, "", `PUT /v1/bridges/b {"definition":{"source":"queue:in","target":"queue:y"}}`)
	r.expect("y", "2")

	r.equal(r.reload("bridges: {b: {source: 'queue:in', target: 'queue:y'}}"), "change bridge b, which the file takes over; its stored definition is dropped")
	r.want(409, "config file", `PUT /v1/bridges/b {"definition":{`+inToOut+`}}`)
	r.reload()
	r.want(404, "", "GET /v1/bridges/b")
	r.await(`"pending":0`, "/v1/bridges/other")
	r.want(200, `"left_behind":[]`, "DELETE /v1/bridges/other")
	r.restart()
	r.want(200, `{"bridges":[]}`, "GET /v1/bridges")
}

func TestADefinitionReachesNothingOfTheServers(t *testing.T) {
	r := start(t, "providers: {far: {url: 'nats://$CLOSED?tls=true', user: ann, password_file: pw}}",
		"defaults: {bridges: {source: {url: 'nats://$CLOSED', stream: S, user: ann, password: hush}}}")
	to := func(target string) string { return `"source":"queue:in","target":` + target }
	for keys, refusal := range map[string]string{
		inToOut + `,"notes":"${HOME}"`:                      `"key":"notes","problem":"only the config file can use variables`,
		to(`"queue:${HOME:-x}"`):                            "can use variables",
		to(`{"url":"nats://$CLOSED","password_file":"pw"}`): `"key":"target.password_file","problem":"only the config file can name files`,
		to(`{"provider":"far","token_file":"/absent"}`):     "can name files",
		to(`{"provider":"far","credentials_file":"pw"}`):    "can name files",
		to(`{"provider":"far","tls":{"ca":"pw"}}`):          "can name files",
		to(`{"provider":"far","oauth":{"token_url":"x"}}`):  "can name a token_url",
		to(`{"provider":"far","url":"nats://localhost"}`):   "both provider and url",
		to(`{"provider":"far","subject":"s","tls":false}`):  "can only be turned on",
		to(`{"provider":"far","subject":"s","tls":{}}`):     "can only be turned on",
		to(`{"provider":"far","sasl":"plain"}`):             "cannot be made plain",
		to(`"nats://ann:***@$CLOSED?subject=s"`):            "write the secret itself",
		to(`"nats://ann:hush/x@$CLOSED?subject=s"`):         "after its host",
		inToOut + `,"include":["pw"]`:                       `unknown key \"include\"`,
		inToOut + `,"batch":{"size":0}`:                     `"key":"batch.size"`,
		`"source":"queue:in"`:                               `"key":"target"`,

		`"source":{"url":"nats://localhost"},"target":"queue:out"`:                          "may not go to another address",
		inToOut + `,"batch":` + strings.Repeat(`{"a":`, 99) + "1" + strings.Repeat("}", 99): "nest",
	} {
		r.want(400, refusal, create("b", keys))
		r.want(400, refusal, `POST /v1/bridge-checks {"name":"b","definition":{`+keys+`}}`)
	}
	r.want(400, `"key":"name"`, create("a b", inToOut))
	r.want(400, `"key":"name"`, create("", inToOut))
	r.want(400, "no definition", `POST /v1/bridges {"name":"b"}`)
	r.want(413, "larger", create("b", `"notes":"`+strings.Repeat("x", 128<<10)+`"`))
	r.want(200, `{"bridges":[]}`, "GET /v1/bridges")
	r.want(200, `"notes":"${HOME}"`, create("b", inToOut+`,"notes":"$${HOME}"`))
}

func TestAStoredSecretIsMaskedAndStaysWithItsHost(t *testing.T) {
	r := start(t, "bridges: {filed: {source: 'nats://hush-token@$CLOSED?stream=S', target: {url: 'nats://$CLOSED', subject: s, user: ann, password: hush}}}")
	const shown = `{"source":"nats://***@$CLOSED?stream=S","target":{"password":"***","subject":"s","url":"nats://$CLOSED","user":"ann"}}`
	r.want(200, shown, "GET /v1/bridges/filed/definition")
	r.want(200, `"state":"stopped","detail":"cloned by`, "POST /v1/bridges/filed/clone?name=b")
	r.want(200, shown, "GET /v1/bridges/b/definition")
	edit := func(old, replacement string) string {
		return `PUT /v1/bridges/b {"definition":` + strings.Replace(shown, old, replacement, 1) + "}"
	}
	before := r.Engine.Bridge("b")
	r.want(200, "stopped", edit(`{"source"`, `{"notes":"n","source"`))
	if r.Engine.Bridge("b") != before {
		t.Error("the masks did not stand for the same secrets")
	}
	r.want(200, "stream=T", edit("stream=S", "stream=T"))
	for old, replacement := range map[string]string{
		"***@$CLOSED": "***@$CLOSED,localhost", "nats://***": "amqp://***", "***@": "bob:***@", `"nats://$CLOSED"`: `"nats://localhost"`, `"ann"`: `"bob"`, `"password"`: `"token"`,
		"stream=S": "stream=S&tls=false", `"subject"`: `"SASL":"plain","subject"`,
	} {
		r.want(400, "write the secret itself", edit(old, replacement))
	}
	r.want(200, `{"guarantee":null,"problem":"source: `, `POST /v1/bridge-checks {"name":"b","connect":true,"definition":`+shown+"}")
	r.want(200, `{"guarantee":{`, `POST /v1/bridge-checks {"name":"b","definition":`+shown+"}")
}
