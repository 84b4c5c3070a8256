"""Lists every request that the supervisor may be sent."""

from . import adopting, changes, connection, landing, reports, review, sessions, starting, teams

# A `match` over this union is checked for missing cases.
AnyRequest = (
    connection.Hello
    | connection.Watch
    | connection.Follow
    | connection.Remember
    | connection.Recall
    | starting.Dispatch
    | starting.DispatchMany
    | starting.DispatchEach
    | starting.Fork
    | starting.Prewarm
    | starting.ListModels
    | starting.ListAgents
    | starting.DescribeCheckout
    | starting.OfferSetUp
    | starting.SaveSetUp
    | sessions.Act
    | sessions.Show
    | sessions.Search
    | sessions.ListRuns
    | sessions.Enter
    | sessions.PickAttempt
    | sessions.Purge
    | adopting.Adopt
    | adopting.ListAdoptable
    | adopting.Import
    | reports.Usage
    | reports.Recap
    | changes.Diff
    | changes.ExportDiff
    | changes.CountChanges
    | landing.MergeMany
    | landing.PreviewLanding
    | landing.ListChecks
    | landing.SaveCheck
    | landing.Check
    | landing.Commit
    | landing.Push
    | teams.Teamwork
    | teams.StartCard
    | review.ReadReview
    | review.ReadHunks
    | review.ReadFile
    | review.MarkFiles
    | review.AddComment
    | review.EditComment
    | review.RemoveComment
    | review.ListComments
    | review.SendComments
    | review.Discard
)
