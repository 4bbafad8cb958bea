"""Kedro sessions on a copy of the project."""

import inspect

from kedro.framework.hooks import hook_impl
from kedro.framework.session import KedroSession

_OF_THE_RUN = inspect.signature(KedroSession.run).parameters


def run(project, *names, env=None, **given):
    """Takes the session's options and the parameters alike, and returns the nodes that ran."""
    options = {key: given.pop(key) for key in list(given) if key in _OF_THE_RUN}
    with KedroSession.create(project.folder, env=env, runtime_params=given) as session:
        session._hook_manager.register(seen := _Seen())
        session.run(pipeline_names=list(names) or None, **options)
    return seen.nodes


class _Seen:
    def __init__(self):
        self.nodes = []

    @hook_impl
    def after_node_run(self, node):
        self.nodes.append(node.name.rpartition(".")[2])


def context(project, env=None, **parameters):
    with KedroSession.create(project.folder, env=env, runtime_params=parameters) as session:
        return session.load_context()
