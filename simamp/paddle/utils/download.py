"""Model files import this. simamp never uses the network."""

from simamp.framework.lacking import absent_function

__all__ = ["get_path_from_url", "get_weights_path_from_url"]

get_path_from_url = absent_function("utils.download.get_path_from_url")
get_weights_path_from_url = absent_function("utils.download.get_weights_path_from_url")
