import importlib.util

if not importlib.util.find_spec("transformers"):
    collect_ignore_glob = ["test_*.py"]
