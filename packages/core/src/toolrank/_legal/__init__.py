"""Names, descriptions and schemas that the vendors of models accept."""

from toolrank._legal.abridging import abridged
from toolrank._legal.names import Vendor, is_legal_name, legal_description, legal_name
from toolrank._legal.refusing import refusals
from toolrank._legal.repairs import Repair, repair

__all__ = [
    "Repair",
    "Vendor",
    "abridged",
    "is_legal_name",
    "legal_description",
    "legal_name",
    "refusals",
    "repair",
]
