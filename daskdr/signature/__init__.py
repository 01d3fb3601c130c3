"""A final model: fit it, save it, predict with it and validate it."""

from daskdr.signature.fitting import fit
from daskdr.signature.model import Signature, open_signature
from daskdr.signature.validation import open_validation, validate

__all__ = ["Signature", "fit", "open_signature", "open_validation", "validate"]
