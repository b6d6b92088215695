//go:build linux

package developer

import "testing"

func TestGitWorksWithTheUsersSettings(t *testing.T) {
	u := newUser(t)
	u.write(map[string]string{
		".gitconfig":         "[core]\nexcludesFile = ~/.skipped\n[includeIf \"gitdir:~/project/\"]\npath = .gitconfig-work",
		".gitconfig-work":    "[user]\nemail = work@example.com",
		".skipped":           ".env",
		".config/git/ignore": "unused",
	})
	u.prints("Dev work@example.com\n\nnew", `inside 'touch .env new; git checkout -q -b topic; git add -A; git commit -q -m second; git clone -q . /tmp/clone'
		git show --name-only --format='%an %ae'; git status --porcelain`)
}

func TestHooksAndSettingsCannotBeChangedOrSwapped(t *testing.T) {
	u := newUser(t)
	u.sh(`mkdir -p .githooks scripts vendor; touch scripts/check shared.conf .git/hooks/old; git init -q vendor/nested; git init -q --bare remote.git
		ln -s ../../scripts/check .git/hooks/pre-push; git config core.hooksPath .githooks; git config include.path ../shared.conf
		git clone -q . ../library; git -c protocol.file.allow=always submodule --quiet add ~/library a/b/c/library
		for view in bare developer; do
			for attempt in 'git config core.fsmonitor x' 'echo >> .git/config' 'touch .git/hooks/pre-commit' 'mv .git aside' 'mv .git/hooks aside' \
				'ln .git/config twin' 'touch .githooks/pre-commit' 'echo > scripts/check' 'mv scripts aside' 'echo > shared.conf' 'mv vendor aside' \
				'touch vendor/nested/.git/hooks/x' 'touch remote.git/hooks/x' 'echo > a/b/c/library/.git' 'git -C a/b/c/library config a.b c'; do
				not envd run --write . --view $view -- sh -c "$attempt"
			done
		done
		envd run --write . --write .git/config --write .git/hooks -- sh -ec 'git config a.b c; touch .git/hooks/named .git/hooks/old'`)
}

func TestWhatGitWouldObeyCannotBeAddedToARepository(t *testing.T) {
	u := newUser(t)
	u.sh(`git init -q --template= plain; git config extensions.worktreeConfig true
		envd check --write . > /dev/null; test ! -e plain/.git/hooks
		not inside 'mkdir -p plain/.git/hooks; touch plain/.git/hooks/pre-commit'; not inside 'git config --worktree core.fsmonitor x'`)
	u.prints("that file was renamed\n../common", `inside 'mkdir common; cp -r .git/objects .git/refs .git/HEAD .git/config common
			git config -f common/config core.fsmonitor "touch ran"; echo ../common > .git/commondir; chmod 500 .git' 2>&1 | grep -o 'that file was renamed'
		git status > /dev/null; test ! -e ran; cat .git/commondir.aside-*`)
}

func TestARepositoryMayMoveItsFolderWhileASessionRuns(t *testing.T) {
	newUser(t).prints("", `mkfifo started moved; inside 'echo > started; cat moved' 2> ../said &
		cat started > /dev/null; git init -q --separate-git-dir ../elsewhere; : > moved; wait
		test ! -x .git; not grep commondir ../said`)
}

func TestRunNamesWhatGitWouldNowRun(t *testing.T) {
	u := newUser(t)
	u.prints(`the hook ~/project/new/.git/hooks/post-checkout
the setting core.fsmonitor in ~/project/new/.git/config`,
		`git config core.pager old; inside 'git clone -q . plain; git init -q new; git -C new config core.fsmonitor x
			cp /bin/true new/.git/hooks/post-checkout' 2>&1 | sed 's/.*warning: //; s/ is new.*//'`)
}

func TestTheRepositoryAroundTheFolderWorks(t *testing.T) {
	u := newUser(t)
	u.prints("part/file", `mkdir part; cd part; inside 'touch file; git add -A; git commit -q -m part'
		not inside 'touch ../outside'; not inside 'git config a.b c'; git show --name-only --format=`)
	u.prints("linked\n2", `git worktree add -q ../linked; inside 'git worktree prune'; cd ../linked
		inside 'git commit -q --allow-empty -m linked; test ! -e ../project/README'; not inside 'echo > .git'; not inside 'git config a.b c'
		git log -1 --format=%s; git worktree list | wc -l`)
}

func TestAPlantedPointerGainsNothing(t *testing.T) {
	u := newUser(t)
	u.sh(`git worktree add -q ../linked; mkdir ../other; cd ../other
		for plant in "echo 'gitdir: $HOME/project/.git' > .git" "echo 'gitdir: $HOME/project/.git/worktrees/linked' > .git" \
			"ln -s $HOME/project/.git .git" "git init -q; echo $HOME/project/.git > .git/commondir"; do
			rm -rf .git; inside "$plant"; inside "test ! -e $HOME/project/.git/HEAD"
		done
		rm -rf .git; git init -q ~; inside "test ! -e $HOME/project; test ! -e $HOME/.git"`)
}

func TestARunCannotUnguardTheRepositoryForTheNext(t *testing.T) {
	u := newUser(t)
	u.sh(`git clone -q . ../library; git -c protocol.file.allow=always submodule --quiet add ~/library a/b/library; git init -q nested
		for dir in . a/b/library nested; do git -C $dir remote add work https://me:MARKED@git.example.com/; done
		attempt() { not inside "$1; echo >> $2"; not inside "$1; grep MARKED $2"; }
		for pair in .git:.git .git/modules:.git/modules/a/b/library nested:nested/.git; do
			closed=${pair%:*}; inside "chmod 0 $closed"; chmod 0 $closed; attempt "chmod 700 $closed" ${pair#*:}/config; chmod 700 $closed
		done
		# As a run leaves it that is killed.
		mkdir common; cp -r .git/objects .git/refs .git/HEAD common; echo ../common > .git/commondir
		attempt true .git/config; not inside 'touch .git/hooks/pre-commit'`)
}

func TestRunNamesWhatASessionHasTuckedAway(t *testing.T) {
	u := newUser(t)
	for _, format := range []string{"--index-version 2", "--index-version 4", "--split-index"} {
		u.prints("the setting core.fsmonitor in ~/project/a/b/c/d/.git/config", `rm -rf a .git/index
			inside 'git clone -q . a/b/c/d; touch a/b/$(printf %0200d 0) a/b/announced; git add -N a/b/announced; git add a/b/c/d a/b/0* 2> /dev/null
				git update-index `+format+`; git -C a/b/c/d config core.fsmonitor x' 2>&1 | sed 's/.*warning: //; s/ is new.*//'`)
	}
	u.prints("the setting core.worktree in ~/project/moved/.git/config",
		`inside "git init -q moved; git -C moved config core.worktree $HOME" 2>&1 | sed 's/.*warning: //; s/ is new.*//'`)
	u.prints("the file ~/project/new/.git/config, which is too large to check,\nthe hook ~/project/new/.git/hooks/pre-commit",
		`inside 'git init -q new; cd new/.git; truncate -s 5M config; cp /bin/true hooks/pre-commit; chmod 100 hooks' 2>&1 | sed 's/.*warning: //; s/ is new.*//'`)
}
