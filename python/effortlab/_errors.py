"""The exceptions, one for each of the program's exit codes."""


class EffortlabError(Exception):
    """A failure, with the program's own message."""


class TaskError(EffortlabError):
    """A task failed, or a file could not be written. Finished tasks are kept."""


class PipelineError(EffortlabError):
    """The pipeline, its lock or an argument is invalid."""


class GateError(EffortlabError):
    """A claim failed, or the results drifted from the lock."""
