package roster

// Certificates gives the files of the client certificates that this instance's bridges and
// imported destinations show to their brokers, by their keys in the config.
func (r *Roster) Certificates() map[string]string {
	files := map[string]string{}
	for name, e := range r.present.Load().entries {
		key := "bridges." + name
		if e.imported != nil {
			key = "saf." + e.imported.Name
		}
		for end, file := range map[string]string{"source": e.config.Source.TLS.Cert, "target": e.config.Target.TLS.Cert} {
			if file != "" && e.held {
				files[key+"."+end+".tls.cert"] = file
			}
		}
	}
	return files
}
