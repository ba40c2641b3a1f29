package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/saf"
	"github.com/ferry/ferry/internal/store/postgres"
	"github.com/ferry/ferry/qos"
)

// parallelProbes bounds the connections that a check has open.
const parallelProbes = 32

type checkReport struct {
	OK       bool          `json:"ok"`
	File     string        `json:"file"`
	Mistakes []mistake     `json:"mistakes"`
	Bridges  []bridgeCheck `json:"bridges"`
	Imported []bridgeCheck `json:"saf"`
	// These name the rest of what the file defines.
	Queues    []string  `json:"queues"`
	Topics    []string  `json:"topics"`
	Users     []string  `json:"users"`
	Providers []string  `json:"providers"`
	Endpoints []string  `json:"endpoints"`
	Listen    listeners `json:"listen,omitzero"`
	// Sample has what would become of the message that --sample names.
	Sample []trial `json:"sample,omitempty"`
	// Cluster is nil unless the file is a member's.
	Cluster *clusterCheck `json:"cluster,omitempty"`
}

type listeners struct {
	HTTP   string `json:"http"`
	STOMP  string `json:"stomp,omitempty"`
	AMQP   string `json:"amqp,omitempty"`
	Health string `json:"health,omitempty"`
}

type clusterCheck struct {
	// Name is empty if it is left to the store.
	Name   string `json:"name"`
	Member string `json:"member"`
	Store  string `json:"store"`
	Lease  string `json:"lease"`
	// Error is why --connect could not use the store.
	Error string `json:"error,omitempty"`
}

type mistake struct {
	File string `json:"file"`
	Line int    `json:"line"`
	Path string `json:"path"`
	Text string `json:"text"`
}

type bridgeCheck struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	Target string `json:"target"`
	// Guarantee is nil if an end could not be opened.
	Guarantee *qos.Agreement `json:"guarantee"`
	Error     string         `json:"error"`
	asked     qos.Level
	// unreachable is set if an end could not be opened, and no set-up was refused.
	unreachable bool
}

func checkCommand() *cobra.Command {
	var connect bool
	cmd := &cobra.Command{
		Use: "check", Short: "Validate a config file, and say which guarantee each bridge and imported destination keeps", Args: takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := check(cmd, connect)
			report.OK = err == nil
			return cmp.Or(show(cmd, report, renderCheck), err)
		},
	}
	configFlag(cmd)
	cmd.Flags().BoolVar(&connect, "connect", false, "also connect to each endpoint, changing nothing there")
	cmd.Flags().String("sample", "", "show what each bridge would make of the message in this `FILE`, which is JSON as for ferry send --json")
	jsonFlag(cmd)
	return cmd
}

func reportOf(path string, mistakes config.Mistakes) checkReport {
	report := checkReport{
		File: path, Mistakes: []mistake{}, Bridges: []bridgeCheck{}, Imported: []bridgeCheck{},
		Queues: []string{}, Topics: []string{}, Users: []string{}, Providers: []string{}, Endpoints: []string{},
	}
	for _, m := range mistakes {
		report.Mistakes = append(report.Mistakes, mistake(m))
	}
	return report
}

func check(cmd *cobra.Command, connect bool) (checkReport, error) {
	ctx, path := cmd.Context(), flagText(cmd, "config")
	report := reportOf(path, nil)
	c, err := loadConfig(cmd, config.Checks{Dates: true})
	if errors.As(err, new(config.Mistakes)) {
		// No guarantee will be shown, so a level out of reach joins the mistakes.
		_, withLevels := loadConfig(cmd, config.Checks{Levels: true, Dates: true})
		mistakes, _ := errors.AsType[config.Mistakes](cmp.Or(withLevels, err))
		return reportOf(path, mistakes), mistakes
	}
	if err != nil {
		return report, err
	}
	report.name(c)
	if sample := flagText(cmd, "sample"); sample != "" {
		if report.Sample, err = trySample(c, sample); err != nil {
			return report, err
		}
	}
	instance := cmp.Or(c.Name, "check")
	if cluster := c.Cluster; cluster != nil {
		instance = cmp.Or(cluster.Name, instance)
		report.Cluster = &clusterCheck{Name: cluster.Name, Member: c.Name, Store: cluster.String(), Lease: cluster.Lease.String()}
	}
	report.Bridges, report.Imported = make([]bridgeCheck, len(c.Bridges)), make([]bridgeCheck, len(c.Imported))
	var probes errgroup.Group
	probes.SetLimit(parallelProbes)
	if cluster := c.Cluster; cluster != nil && connect {
		probes.Go(func() error {
			if err := postgres.Check(cluster.URL, cluster.RevealPassword(), storeTimeout); err != nil {
				report.Cluster.Error = err.Error()
				return errors.New("the store cannot be used")
			}
			return nil
		})
	}
	for i, b := range c.Bridges {
		probes.Go(func() error {
			report.Bridges[i] = checkBridge(ctx, c, b, instance, connect)
			return nil
		})
	}
	for i, d := range c.Imported {
		probes.Go(func() error {
			report.Imported[i] = checkImported(ctx, c, d, instance, connect)
			return nil
		})
	}
	storeErr := probes.Wait() // the other probes note their failures in the report
	return report, errors.Join(storeErr, verdict(report.Bridges, "bridge"), verdict(report.Imported, "imported destination"))
}

// name lists what c defines beside its bridges and imported destinations.
func (r *checkReport) name(c config.Config) {
	for d, settings := range c.Broker.Destinations {
		if d.Topic {
			r.Topics = append(r.Topics, d.Name)
		} else if !settings.SendOnly {
			r.Queues = append(r.Queues, d.Name)
		}
	}
	for _, u := range c.Users {
		r.Users = append(r.Users, u.Name)
	}
	r.Providers, r.Endpoints = slices.AppendSeq(r.Providers, maps.Keys(c.Providers())), slices.AppendSeq(r.Endpoints, maps.Keys(c.Endpoints))
	for _, names := range [][]string{r.Queues, r.Topics, r.Users, r.Providers, r.Endpoints} {
		slices.Sort(names)
	}
	r.Listen = listeners{HTTP: c.Listen.HTTP, STOMP: c.Listen.STOMP, AMQP: c.Listen.AMQP, Health: c.Listen.Health}
}

func checkBridge(ctx context.Context, c config.Config, b engine.Config, instance string, connect bool) bridgeCheck {
	agreement, err := b.Plan(byScheme())
	if connect && err == nil {
		agreement, err = b.Probe(ctx, byScheme(), instance)
	}
	result := bridgeCheck{Name: b.Name, Source: b.Source.String(), Target: b.Target.String(), asked: b.QoS}
	if agreement.Take.End != "" {
		result.Guarantee = new(c.WithOrderLimits(agreement, b))
	}
	if err != nil {
		result.Error, result.unreachable = err.Error(), result.Guarantee == nil && !errors.As(err, new(adapters.UnfitError))
	}
	return result
}

func checkImported(ctx context.Context, c config.Config, d saf.Config, instance string, connect bool) bridgeCheck {
	result := checkBridge(ctx, c, d.Bridge(), instance, connect)
	result.Name = d.Name
	if g := result.Guarantee; g != nil && d.NonPersistentQoS > g.Level {
		g.Limits = append(g.Limits, fmt.Sprintf("non-persistent messages are %s, as non_persistent_qos says", d.NonPersistentQoS))
	}
	return result
}

func verdict(checks []bridgeCheck, kind string) error {
	var unfit, unreachable []string
	for _, b := range checks {
		switch {
		case b.unreachable:
			unreachable = append(unreachable, b.Name)
		case b.Error != "":
			unfit = append(unfit, b.Name)
		}
	}
	var err error
	if unfit != nil {
		err = usagef("%s would not start: %s", counted(len(unfit), kind), strings.Join(unfit, ", "))
	}
	if unreachable != nil {
		err = errors.Join(err, fmt.Errorf("%s cannot connect: %s", counted(len(unreachable), kind), strings.Join(unreachable, ", ")))
	}
	return err
}
