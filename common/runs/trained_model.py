"""A trained model, loaded from its run directory without its script."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

from ..errors import UserError, log_info
from ..graphs.checkpoint_reader import find_stored_variables
from ..graphs.cutting import normalize_graph
from ..graphs.editing import extract_subgraph
from ..graphs.index import GraphIndex
from ..graphs.pure_graph import find_computable_nodes, import_allowed_graph, is_allowed_in_training
from ..graphs.variables import import_variable_collections
from ..run_format import GRAPH_FILE
from ..run_format.metadata import load_metadata
from ..run_format.spec_file import handle_invalid_spec, load_spec_file
from ..session import session_config
from ..tasks import parse_spec
from ..tf1 import tf
from .checkpoints import handle_read_errors, restore_imported_variables


class TrainedModel:
    """The metadata, spec and graph of a run that has a checkpoint.

    The directory may be anyone's, so its graph is imported only through the op allowlist.

    Args:
        directory: The run directory.
        is_running: Whether the caller is the run itself, which needs no "unfinished" warning.

    Attributes:
        index: The stored graph, as data.
    """

    def __init__(self, directory: Path, is_running: bool = False) -> None:
        self.directory = directory
        self.metadata = load_metadata(directory)
        if self.metadata.step is None:
            raise UserError(
                f"{directory} contains no trained model: it has no checkpoint.",
                code="no_checkpoint",
                path=directory,
            )
        if not self.metadata.finished and not is_running:
            step = self.metadata.model_step
            log_info(f"{directory} is unfinished; using its checkpoint at step {step}.")
        with handle_invalid_spec(directory):
            self.spec = parse_spec(load_spec_file(directory).migrated)
        self._meta_graph = self._read_meta_graph()
        self.index = GraphIndex(self._meta_graph.graph_def, include_gradients=True)

    def require_usable(self) -> None:
        """Raise UserError if an edited script left a model that predicts wrongly or not at all."""
        self.require_complete_graph()
        if self.metadata.unusable:
            raise UserError(
                f"the model in {self.directory} cannot be used: {self.metadata.unusable}",
                code="unusable_model",
                path=self.directory,
            )

    def require_complete_graph(self) -> None:
        """Raise UserError unless the spec's outputs need only allowed ops and the spec's inputs."""
        for node in self._extract_required_subgraph(self.spec.outputs).node:
            if node.op == "Placeholder" and node.name not in self.spec.inputs:
                raise UserError(
                    f"the outputs of {self.directory} need the placeholder {node.name}, which no "
                    "command feeds.\nCreate it with tf.placeholder_with_default, and train again.",
                    code="unfed_placeholder",
                    path=self.directory,
                )

    def open_session(self, op_names: Sequence[str] = ()) -> tf.Session:
        """Return a session with the trained weights, on the subgraph of `op_names`.

        Without `op_names`, the graph has all that computes in memory, the optimizer included.
        """
        if op_names:
            graph = import_allowed_graph(self._extract_required_subgraph(op_names))
        else:
            graph = self._import_training_graph()
        session = tf.Session(graph=graph, config=session_config())
        with handle_read_errors(self.directory):
            self._restore_variables(session)
        return session

    def _extract_required_subgraph(self, op_names: Sequence[str]) -> Any:
        missing = sorted(set(op_names) - self.index.nodes.keys())
        if missing:
            raise UserError(
                f"the graph in {self.directory} has no tensor named {' or '.join(missing)}. "
                "Restore the tutorial's expose call in your script, and train again.",
                code="missing_tensor",
                path=self.directory,
            )
        subgraph = self._extract_nodes(self.index.find_ancestors(op_names))
        for node in subgraph.node:
            if not is_allowed_in_training(node):
                raise UserError(
                    f"the outputs of {self.directory} depend on {node.name}, a {node.op} op, and "
                    "birnn runs only the numeric ops of its allowlist.\nCompute that step with "
                    "other ops, and train again.",
                    code="op_not_allowed",
                    path=self.directory,
                )
        return subgraph

    def _extract_nodes(self, names: set[str]) -> Any:
        subgraph = extract_subgraph(self._meta_graph.graph_def, names)
        return normalize_graph(subgraph, include_gradients=True)

    def _import_training_graph(self) -> tf.Graph:
        names = find_computable_nodes(self.index, is_allowed_in_training)
        graph = import_allowed_graph(self._extract_nodes(names))
        with graph.as_default(), handle_read_errors(self.directory):
            import_variable_collections(self._meta_graph)
        return graph

    def _read_meta_graph(self) -> tf.MetaGraphDef:
        from google.protobuf.message import DecodeError

        path = self.directory / GRAPH_FILE
        try:
            return tf.MetaGraphDef.FromString(path.read_bytes())
        except DecodeError:
            raise UserError(
                f"{path} is corrupt. Copy it again.", code="corrupt_run_file", path=path
            ) from None

    def _restore_variables(self, session: tf.Session) -> None:
        """Retry if a run that is still training has replaced the checkpoint in the meantime."""
        stored = find_stored_variables(self.index, self._meta_graph.saver_def)
        while True:
            step = self.metadata.model_step
            try:
                restore_imported_variables(session, stored, self.directory, step)
                return
            except (tf.errors.OpError, FileNotFoundError):
                self.metadata = load_metadata(self.directory)
                if self.metadata.model_step == step:
                    raise
