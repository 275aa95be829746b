"""Work whose result is the same in every test, and which is therefore done once in each process."""

import os
from functools import cache
from importlib import metadata

import boto3
from botocore.hooks import EventAliaser, HierarchicalEmitter
from flask import Flask
from jinja2 import BytecodeCache

from collector.cli import main


class _CompiledTemplates(BytecodeCache):
    def __init__(self):
        self._code = {}

    def load_bytecode(self, bucket):
        bucket.code = self._code.get((bucket.key, bucket.checksum))

    def dump_bytecode(self, bucket):
        self._code[bucket.key, bucket.checksum] = bucket.code


def _once_for_each_environment(function, prefix):
    """Caches a function that also reads the variables which start with `prefix`."""
    cached = cache(lambda variables, *arguments, **options: function(*arguments, **options))

    def call(*arguments, **options):
        variables = frozenset((name, os.environ[name]) for name in os.environ if name.startswith(prefix))
        return cached(variables, *arguments, **options)

    return call


def take_shortcuts(patch):
    patch.setattr(main, "build_parser", _once_for_each_environment(main.build_parser, "COLLECTOR_"))
    patch.setattr(metadata, "entry_points", cache(metadata.entry_points))
    patch.setattr(Flask, "jinja_options", {"bytecode_cache": _CompiledTemplates()})
    alias_of = EventAliaser(HierarchicalEmitter())._alias_event_name  # which remembers its answers
    patch.setattr(EventAliaser, "_alias_event_name", staticmethod(alias_of))
    # The tests' own clients. Collector's are new in each test, since they remember failures.
    patch.setattr(boto3.Session, "client", _once_for_each_environment(boto3.Session.client, "AWS_"))
