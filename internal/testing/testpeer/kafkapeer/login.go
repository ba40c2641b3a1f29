package kafkapeer

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The login of every cluster that has logins. On Apache Kafka it has the rights that
// docs/kafka.md lists, on every topic from NewTopic. SCRAM's standard would turn the
// password's "²" into "2", and Kafka does not.
const (
	User     = "ferry"
	Password = "a²-s3cret"
)

// BriefSession is connections.max.reauth.ms, with Options.BriefSessions. A busy machine may
// hold up a request for half of it.
const BriefSession = 6 * time.Second

func (c *Cluster) loginConfig() []string {
	const security = "org.apache.kafka.common.security."
	lines := []string{
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		"sasl.oauthbearer.jwks.endpoint.url=" + c.keysURL(), "sasl.oauthbearer.expected.audience=kafka", "sasl.oauthbearer.expected.issuer=peer",
		fmt.Sprint("listener.name.brief.connections.max.reauth.ms=", BriefSession.Milliseconds()),
	}
	for _, prefix := range []string{"listener.name.login.", "listener.name.brief."} {
		lines = append(lines,
			// A properties file is in Latin-1.
			fmt.Sprintf("%splain.sasl.jaas.config=%splain.PlainLoginModule required user_%s=%+q;", prefix, security, User, Password),
			prefix+"scram-sha-256.sasl.jaas.config="+security+"scram.ScramLoginModule required;",
			prefix+"scram-sha-512.sasl.jaas.config="+security+"scram.ScramLoginModule required;",
			prefix+"oauthbearer.sasl.jaas.config="+security+"oauthbearer.OAuthBearerLoginModule required;",
			prefix+"oauthbearer.sasl.server.callback.handler.class="+security+"oauthbearer.OAuthBearerValidatorCallbackHandler")
	}
	return lines
}

var base64URL = base64.RawURLEncoding.EncodeToString

func (c *Cluster) keysFile() string { return filepath.Join(c.dir, "keys.json") }
func (c *Cluster) keysURL() string  { return "file:" + c.keysFile() }

func (c *Cluster) writeKeys(t testing.TB) {
	t.Helper()
	var err error
	c.signer, err = rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	keys := fmt.Appendf(nil, `{"keys":[{"kty":"RSA","kid":"peer","alg":"RS256","use":"sig","e":"AQAB","n":%q}]}`, base64URL(c.signer.N.Bytes()))
	must(t, os.WriteFile(c.keysFile(), keys, 0o600))
}

// Token gives a signed JWT, with which Apache Kafka takes a client for this user.
func (p *Peer) Token(user string, life time.Duration) string {
	claims := fmt.Appendf(nil, `{"sub":%q,"iss":"peer","aud":"kafka","jti":%q,"iat":%d,"exp":%d}`, user, rand.Text(), time.Now().Unix(), time.Now().Add(life).Unix())
	signed := base64URL([]byte(`{"alg":"RS256","kid":"peer"}`)) + "." + base64URL(claims)
	digest := sha256.Sum256([]byte(signed))
	signature, _ := rsa.SignPKCS1v15(nil, p.apache.signer, crypto.SHA256, digest[:]) // the key and the digest fit
	return signed + "." + base64URL(signature)
}

// Issuer stands in for an OAuth server. It gives the client User, whose secret is
// Password, a Token for the scopes "read write".
type Issuer struct {
	Peer *Peer
	Life time.Duration
	// Issued counts the tokens.
	Issued atomic.Int64
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	id, secret, _ := r.BasicAuth()
	if id != User || secret != url.QueryEscape(Password) || r.PostFormValue("grant_type") != "client_credentials" || r.PostFormValue("scope") != "read write" {
		w.WriteHeader(http.StatusUnauthorized)
		// Some servers quote what they were sent.
		_, _ = fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, secret+r.PostFormValue("client_secret"))
		return
	}
	i.Issued.Add(1)
	_, _ = fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":%d}`, i.Peer.Token(User, i.Life), int(i.Life.Seconds()))
}

// The operations that a Right can allow.
const (
	Read            = kmsg.ACLOperationRead
	Write           = kmsg.ACLOperationWrite
	Create          = kmsg.ACLOperationCreate
	Delete          = kmsg.ACLOperationDelete
	DescribeConfigs = kmsg.ACLOperationDescribeConfigs
)

// Right allows operations on one thing or, if its name ends in "*", on all that begin so.
type Right struct {
	kind       kmsg.ACLResourceType
	name       string
	operations []kmsg.ACLOperation
}

// OnTopic is a Right on a topic.
func OnTopic(name string, operations ...kmsg.ACLOperation) Right {
	return Right{kmsg.ACLResourceTypeTopic, name, operations}
}

// OnGroup is a Right on a group.
func OnGroup(name string, operations ...kmsg.ACLOperation) Right {
	return Right{kmsg.ACLResourceTypeGroup, name, operations}
}

// OnTransactionalID is a Right on a transactional id.
func OnTransactionalID(name string, operations ...kmsg.ACLOperation) Right {
	return Right{kmsg.ACLResourceTypeTransactionalId, name, operations}
}

// Allow gives a user of Apache Kafka its rights. It has had none.
func (p *Peer) Allow(t testing.TB, user string, rights ...Right) {
	t.Helper()
	req, principal := kmsg.NewPtrCreateACLsRequest(), "User:"+user
	for _, right := range rights {
		name, prefixed := strings.CutSuffix(right.name, "*")
		pattern := kmsg.ACLResourcePatternTypeLiteral
		if prefixed {
			pattern = kmsg.ACLResourcePatternTypePrefixed
		}
		for _, operation := range right.operations {
			req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
				ResourceType: right.kind, ResourceName: name, ResourcePatternType: pattern,
				Principal: principal, Host: "*", Operation: operation, PermissionType: kmsg.ACLPermissionTypeAllow,
			})
		}
	}
	answer, err := req.RequestWith(t.Context(), p.Client)
	must(t, err)
	for _, result := range answer.Results {
		must(t, kerr.ErrorForCode(result.ErrorCode))
	}
	p.onEveryBroker(t, "the rights of "+user, func(ctx context.Context, broker kmsg.Requestor) error {
		answer, err := (&kmsg.DescribeACLsRequest{
			ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
			Principal: &principal, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		}).RequestWith(ctx, broker)
		if err != nil {
			return err
		}
		missing := len(req.Creations)
		for _, resource := range answer.Resources {
			missing -= len(resource.ACLs)
		}
		if missing > 0 {
			return errors.New("some are missing")
		}
		return nil
	})
}
