"""Names and schemas that the vendors of models accept."""

from toolrank._legal.abridging import abridged
from toolrank._legal.names import is_legal_name, legal_name
from toolrank._legal.repairs import Repair, Vendor, refusals, repair

__all__ = ["Repair", "Vendor", "abridged", "is_legal_name", "legal_name", "refusals", "repair"]
