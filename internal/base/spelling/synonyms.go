package spelling

import (
	"slices"
	"strings"
)

// synonyms has, for some of Ferry's keys, fields and commands, what other tools call them, folded.
var synonyms = map[string]string{
	"source":      "from src input origin",
	"target":      "to dest dst destination output sink",
	"selector":    "filter where",
	"notes":       "description comment comments",
	"started":     "enabled active autostart",
	"qos":         "guarantee qualityofservice",
	"bridges":     "routes shovels pipelines",
	"providers":   "connections brokers",
	"url":         "uri address host",
	"user":        "username login",
	"password":    "pass passwd passcode pwd",
	"tls":         "ssl",
	"ca":          "cafile cacert cacertfile",
	"cert":        "certfile certificate",
	"ttl":         "timetolive",
	"body":        "payload data text message content value",
	"properties":  "headers",
	"check":       "validate lint",
	"run":         "start serve",
	"send":        "publish produce",
	"receive":     "consume read",
	"list":        "ls",
	"show":        "get describe info",
	"delete":      "rm remove",
	"routing_key": "bindingkey",
}

// Synonym gives the known name that means what wrong does, or "".
func Synonym(wrong string, known []string) string {
	wrong = Fold(wrong)
	if slices.ContainsFunc(known, func(name string) bool { return Fold(name) == wrong }) {
		return ""
	}
	for _, name := range known {
		if slices.Contains(strings.Fields(synonyms[name]), wrong) {
			return name
		}
	}
	return ""
}
