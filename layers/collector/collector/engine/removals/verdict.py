"""How sure we must be before a listing is marked removed. Pure."""

from collector.model.text import count

# Whole passes in a row that must lack a listing when most of its source is missing too.
PASSES_FOR_A_MASS_REMOVAL = 3
# Fewer can well be let in one day, however small the source.
_SMALLEST_MASS = 5


def is_mass_removal(absent: int, active: int) -> bool:
    return absent > active / 2 and (absent >= _SMALLEST_MASS or absent == active)


def passes_needed(absent: int, active: int, *, has_several_pages: bool) -> int:
    """Between two pages a row can slip past, though hardly twice."""
    if is_mass_removal(absent, active):
        return PASSES_FOR_A_MASS_REMOVAL
    return 2 if has_several_pages else 1


def held_warning(held: int) -> str:
    return (
        f"most of the source's listings are missing, so {count(held, 'removal')} will wait "
        f"until {PASSES_FOR_A_MASS_REMOVAL} whole passes in a row agree"
    )
