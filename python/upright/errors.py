"""What can go wrong. The messages are those of the `upright` command."""


class Error(Exception):
    """Any error of Upright's."""


class InputError(Error, ValueError):
    """A study, a file or an argument is at fault."""


class JobError(Error, RuntimeError):
    """The job itself failed, as on a full disk."""


class UprightWarning(UserWarning):
    """Something qualifies a result."""
