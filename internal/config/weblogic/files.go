package weblogic

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// module is a JMS module, with the element of config.xml that names it.
type module struct {
	root, resource                    *element
	subDeployments, templates, quotas index
	// factory is the first connection factory, if there is one.
	factory *element
	// destinations are its queues and topics, and imported its imported ones.
	destinations, imported []*binding
}

func (im *importer) readDomain(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%w; give the domain's config/config.xml", err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder; give the domain's config/config.xml", path)
	}
	if im.domain, err = im.read(path, file); err != nil {
		return err
	}
	switch at := fmt.Sprintf("%s:%d", path, im.domain.line); im.domain.name {
	case "domain":
	case "Domain":
		return fmt.Errorf("%s: <Domain> is the format of WebLogic 8.1 and before; upgrade a copy of the domain to 9.0 or later, and import that", at)
	case "weblogic-jms":
		return fmt.Errorf("%s: this is a JMS module; give the config.xml that names it", at)
	default:
		return fmt.Errorf("%s: the root element is <%.80s>, not <domain>; give the domain's config/config.xml", at, im.domain.name)
	}
	resources := im.domain.all("jms-system-resource", "jms-interop-module")
	if len(resources) > maxModules {
		return fmt.Errorf("%s:%d: there are more than %d JMS modules; import fewer at once", path, resources[maxModules].line, maxModules)
	}
	// A Root also stops a symbolic link that leads out of the folder.
	folder, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	var faults []error
	for _, resource := range resources {
		faults = append(faults, im.readModule(folder, resource))
		if im.bytes > maxTotalBytes || im.elements > maxElements {
			break
		}
	}
	return errors.Join(faults...)
}

func (im *importer) readModule(folder *os.Root, resource *element) error {
	descriptor := resource.get("descriptor-file-name")
	if descriptor == nil {
		im.skip(resource, "has no descriptor-file-name, so nothing of it is imported")
		return nil
	}
	// A domain from Windows has backslashes.
	name := filepath.FromSlash(strings.ReplaceAll(descriptor.text, `\`, "/"))
	file, problem := openModule(folder, name)
	if problem != "" {
		im.note(descriptor, "%.200q %s, so nothing of this module is imported", descriptor.text, problem)
		resource.close()
		return nil
	}
	defer file.Close()
	root, err := im.read(filepath.Join(folder.Name(), name), file)
	if err != nil {
		return err
	}
	if root.name != "weblogic-jms" {
		return fmt.Errorf("%s:%d: the root element is <%.80s>, not <weblogic-jms>; correct the descriptor-file-name on line %d of %s",
			root.file, root.line, root.name, descriptor.line, descriptor.file)
	}
	im.modules = append(im.modules, &module{
		root: root, resource: resource, subDeployments: indexOf(resource.all("sub-deployment")),
		templates: indexOf(root.all("template")), quotas: indexOf(root.all("quota")),
	})
	return nil
}

func openModule(folder *os.Root, name string) (file *os.File, problem string) {
	if !filepath.IsLocal(name) {
		return nil, "is outside the folder of config.xml"
	}
	// To open a named pipe would wait for ever.
	info, err := folder.Stat(name)
	if err == nil && !info.Mode().IsRegular() {
		return nil, "is not a file"
	}
	if err == nil {
		file, err = folder.Open(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "is missing from the folder of config.xml"
	} else if cause, failed := errors.AsType[*fs.PathError](err); failed {
		return nil, fmt.Sprintf("cannot be read (%v)", cause.Err)
	}
	return file, ""
}
