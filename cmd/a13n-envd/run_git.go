package main

// reportGitChanges names what the command has left for the user's next git command to run. The session must have ended.
func (a *app) reportGitChanges() {
	for _, change := range a.daemon.Sandbox.NewGitPrograms() {
		a.say("warning: %s is new or changed, and git may run it outside the sandbox", printable(change))
	}
}
