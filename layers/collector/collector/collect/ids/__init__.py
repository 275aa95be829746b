"""Keeps a listing under one id, though its link or the source's keys change."""
