"""What a target's file leaves open, gathered into one `[target]` table for the user to complete."""

from dataclasses import dataclass, field

import tomli_w

UNKNOWN = "?"


@dataclass
class Questions:
    causes: list[str] = field(default_factory=list)
    keys: dict[str, object] = field(default_factory=dict)

    def ask(self, cause: str, **keys: object) -> None:
        self.causes.append(f"{cause} (target.{', target.'.join(keys)})")
        self.keys |= keys

    def settle(self) -> None:
        """Raises `ValueError` if there are any."""
        if self.causes:
            raise ValueError(
                "; ".join(self.causes) + f'. Replace each "{UNKNOWN}", and add this to the case or '
                f"give its keys by --set:\n\n{tomli_w.dumps({'target': self.keys}).strip()}"
            )
