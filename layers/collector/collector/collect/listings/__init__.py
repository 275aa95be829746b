"""From a connector's page to stored listings: prepare it, write it, and find what is gone."""
