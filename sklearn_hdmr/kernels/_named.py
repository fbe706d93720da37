"""Scalar parameter names for kernels that hold a collection of parts."""

from abc import ABC, abstractmethod
from typing import Any, Self

from sklearn.base import BaseEstimator, clone


class NamedParts(BaseEstimator, ABC):
    """Expose each part as a parameter, as a Pipeline does with its steps."""

    @abstractmethod
    def _parts(self) -> dict[str, Any]:
        """Return the parts by name."""

    @abstractmethod
    def _set_part(self, name: str, value: Any) -> None:
        """Replace one part, leaving the collection that the caller passed unchanged."""

    def _locate(self, key: str) -> tuple[str, Any]:
        """Return the name of the part that a parameter belongs to, and the part."""
        parts = self._parts()
        # By prefix, since a column's name can itself contain "__".
        names = [name for name in parts if key == name or key.startswith(f"{name}__")]
        if not names:
            raise ValueError(
                f"Invalid parameter {key!r} for {type(self).__name__}. "
                f"Valid parameters are: {[*self.get_params(deep=False), *parts]}."
            )
        name = max(names, key=len)
        return name, parts[name]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; with `deep`, those of every part too."""
        params = super().get_params(deep)
        if deep:
            for name, part in self._parts().items():
                params[name] = part
                if isinstance(part, BaseEstimator):
                    params.update({f"{name}__{k}": v for k, v in part.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, those of the parts included, and return the kernel."""
        direct = self.get_params(deep=False)
        super().set_params(**{k: v for k, v in params.items() if k.split("__")[0] in direct})
        # Shortest first, so that a part is replaced before its parameters are set.
        for key in sorted((k for k in params if k.split("__")[0] not in direct), key=len):
            name, part = self._locate(key)
            if key == name:
                self._set_part(name, params[key])
            else:
                # A copy, since one kernel object often serves several inputs.
                self._set_part(name, clone(part).set_params(**{key[len(name) + 2 :]: params[key]}))
        return self
