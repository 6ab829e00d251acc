"""The command line: finds the command, and turns errors into exit statuses."""

import os
import signal
import sys
from importlib import import_module

import click
from click.shell_completion import CompletionItem

from extender import __version__
from extender.kube.errors import KubeError
from extender.util.errors import BadInput
from extender.util.text import printable

BAD_INPUT = 2

# Kept here so that `--help` need not import the server.
_SUMMARIES = {
    "explain": "Show where a pod fits, and why not elsewhere.",
    "simulate": "Play applying manifests, draining nodes or losing them.",
    "report": "Try every drain, outage and next rollout, and say what would not survive.",
    "capacity": "Show how many more replicas fit, or which nodes could go.",
    "audit": "List running pods whose required rules no longer hold.",
    "rebalance": "Repair what audit finds with the fewest evictions.",
    "snapshot": "Write what the other commands read to a file, with nothing secret.",
    "doctor": "Say whether it would help a cluster, and check an installation.",
    "shadow": "Follow another scheduler's decisions, and say where we would differ.",
    "serve": "Run the extender.",
    "scheduler-config": "Print a KubeSchedulerConfiguration that calls the extender.",
    "bench": "Profile the latency of a running or embedded server.",
    "completion": "Print a script that completes commands in a shell.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _SUMMARIES:
            return None
        command: click.Command = import_module(f"extender.cli.{cmd_name.replace('-', '_')}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_SUMMARIES.items()))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        commands = [CompletionItem(name, help=text) for name, text in _SUMMARIES.items()]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [each for each in commands if each.value.startswith(incomplete)] + options

    def invoke(self, ctx: click.Context) -> object:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except (BadInput, KubeError) as error:
            click.echo(f"error: {printable(str(error))}", err=True)
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            # Python flushes once more as it exits, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(128 + signal.SIGPIPE)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="kube-extender")
def main() -> None:
    """A kube-scheduler extender: indexed pod affinity, preemption with guarantees, and answers.

    Exit status: 0 yes, 1 no, 2 bad input or no cluster, 3 cannot tell.
    """
