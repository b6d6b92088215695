package main

// reportNewPrograms names what a session has left for the user's next git command, agent or editor to run.
// The session must have ended.
func (a *app) reportNewPrograms() {
	for _, change := range a.daemon.Sandbox.NewGitPrograms() {
		a.say("warning: %s is new or changed, and git may run it outside the sandbox", printable(change))
	}
	for _, path := range a.daemon.Sandbox.NewClientSettings() {
		a.say("warning: %s is new or changed, and an agent or editor may start programs from it outside the sandbox", printable(path))
	}
}
