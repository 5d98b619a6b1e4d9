package change

import (
	"regexp"
	"sync"
)

// nameIndex finds items by name. Most runs never ask, so it is built when the first one does.
type nameIndex struct {
	build  sync.Once
	byName map[string][]*Item
}

// named lists the items of any kind and namespace that have a name, in the order of the input.
func (p *pipeline) named(name string) []*Item {
	p.index.build.Do(func() {
		p.index.byName = make(map[string][]*Item, len(p.items))
		for _, item := range p.items {
			p.index.byName[item.GetName()] = append(p.index.byName[item.GetName()], item)
		}
	})
	return p.index.byName[name]
}

var missingName = regexp.MustCompile(`"([^"]+)" not found|with name (\S+) was found`)

// namedAsMissing lists the items whose name is one that a refusal says the server lacks.
func (p *pipeline) namedAsMissing(refusal error) (items []*Item) {
	for _, match := range missingName.FindAllStringSubmatch(refusal.Error(), -1) {
		name := match[1] + match[2]
		items = append(items, p.named(name)...)
	}
	return items
}
