//go:build linux

package developer

import "testing"

func TestWhatTheViewShowsCannotBeChangedOrLeft(t *testing.T) {
	u := newUser(t)
	u.write(map[string]string{
		".nvm/versions/node/v1/bin/node": "kept", "tools/bin/tool": "kept", ".skipped": "kept", ".gitconfig": "[core]\nexcludesFile = ~/.skipped",
		".nvm/token": "MARKED", "tools/token": "MARKED", ".cargo/credentials.toml": "MARKED", ".cargo/registry/cache/crate": "kept",
	})
	u.prints("", `PATH=~/tools/bin:$PATH; envd run --write . -- sh -c '
		for file in "$@"; do
			grep -q kept $file || echo "$file is not shown"
			for attempt in "tee $file" "chmod 777 $file" "mv $file aside" "ln $file twin" "mv ${file%/*} aside"; do
				$attempt < /dev/null 2> /dev/null && echo $attempt; rm -rf aside twin
			done
		done
		for path in ~/.cargo/registry/../credentials.toml /proc/self/root$0/.nvm/token $0/.nvm/versions/../token $0/tools/bin/../token ~/../..$0/tools/token; do
			cat $path 2> /dev/null
		done; true' ~ ~/.nvm/versions/node/v1/bin/node ~/tools/bin/tool ~/.skipped`)
}

func TestAGrantIsNotLedAstrayByALinkThatARunLeft(t *testing.T) {
	u := newUser(t)
	u.write(map[string]string{".ssh/keys/id": "MARKED", "project/data/file": "shown"})
	u.prints("shown\nMARKED", `inside "ln -s $HOME/.ssh build; ln -s data within"
		refused() { not envd run "$@" -- true 2> ~/said; grep -q "leads out of a folder that sandboxes can change" ~/said; }
		refused --write build; refused --bare --read build/keys; (cd build; refused --write .)
		mkdir ../other; cd ../other; refused --write . --read ../project/build/keys
		envd run --write . --read ../project/within --read ~/.ssh -- cat ../project/within/file ~/.ssh/keys/id`)
}

func TestLinksThatARunLeftShowNothingToAnotherProject(t *testing.T) {
	u := newUser(t)
	u.write(map[string]string{"deploy": "#!/bin/sh\nTOKEN=MARKED", "work/bin/tool": "MARKED", "notes/plan": "MARKED", "project/venv/bin/own": "#!/bin/sh\necho own"})
	u.prints("own", `chmod +x ~/deploy venv/bin/own; export PATH=$PWD/venv/bin:$PWD/bin:$PATH GOMODCACHE=$PWD/modules
		inside "ln -s $HOME/deploy venv/bin/tool; ln -s $HOME/work/bin bin; ln -s $HOME/notes modules"
		mkdir ../other; cd ../other; inside "own; grep -rs MARKED $HOME || true"`)
}

func TestAHomeLeadsToNoOtherNorToItsOwnRecord(t *testing.T) {
	u := newUser(t)
	u.prints("", `inside 'echo MARKED > ~/note'; homes=~/.cache/a13n-envd/homes; test $(stat -c %a $homes) = 700
		mkdir -p ../elsewhere/project; cd ../elsewhere/project
		for flags in '' "--read $HOME/.cache" "--write $HOME/.cache" "--read $HOME"; do
			envd run --write . $flags -- sh -c 'grep -rs "MARK[E]D" ~/ ~/../ $0; find -L ~/.. $0 -maxdepth 4 -name home.json 2> /dev/null; true' $homes
		done
		not envd run --write . --write ~/.cache -- mv ~/.cache/a13n-envd ~/.cache/aside
		envd run --read ~/project -C ~/project -- sh -c 'cat ~/note 2> /dev/null; true'`)
}

func TestWhatIsHiddenLaterLeavesTheLastingHome(t *testing.T) {
	u := newUser(t)
	u.write(map[string]string{".npmrc": "registry=https://npm.example.com/MARKED/", ".m2/repository/private.jar": "MARKED", "notes/plan": "MARKED"})
	u.prints("3", `search() { envd run --write . "$@" -- sh -c 'grep -Rls "MARK[E]D" ~/; true'; }
		search --read ~/notes | wc -l; search --hide ~/.npmrc --hide ~/.m2`)
}

func TestNoChangeToACacheUncoversItsPrivatePart(t *testing.T) {
	u := newUser(t)
	u.write(map[string]string{"go/pkg/mod/cache/vcs/1/config": "MARKED", "go/pkg/mod/cache/download/a": "seed", "notes/vcs/plan": "MARKED"})
	u.prints("seed", `for change in 'mv cache/vcs moved' 'mv cache moved' 'rm -rf cache' "rm -rf cache/*; ln -s $HOME/notes cache/link" 'chmod 0 cache'; do
			inside "cd ~/go/pkg/mod; $change" 2> /dev/null || true
			inside 'chmod -R u+rwX ~/go/pkg/mod/; grep -Rs MARKED ~/go/pkg/mod/' 2> /dev/null || true
			envd clean . > /dev/null
		done; cat ~/go/pkg/mod/cache/download/a`)
}

func TestCleanFollowsNoLinkThatASessionLeft(t *testing.T) {
	u := newUser(t)
	u.write(map[string]string{"closed/file": "kept", ".cargo/registry/old": "seed"})
	u.prints("500\nkept\nseed\nNo project has a home.", `chmod 500 ~/closed
		inside "cd; mkdir deep; for dir in . deep .cargo/registry; do ln -s $HOME/closed \$dir/link; done; chmod 0 deep"
		envd clean --all > /dev/null; stat -c %a ~/closed; cat ~/closed/file ~/.cargo/registry/old; envd clean`)
}
