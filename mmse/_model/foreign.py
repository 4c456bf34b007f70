"""The names that other libraries give to a fit's figures, and what to write for them here."""

from __future__ import annotations

# The names are those of statsmodels, and then of scikit-learn and pyfixest.
_OURS = {
    "params": "coef and intercept",
    "bse": "stderr and intercept_stderr",
    "summary": "print(fit), or table()",
    "summary2": "print(fit), or table()",
    "rsquared": "r2",
    "rsquared_adj": "adjusted_r2",
    "nobs": "count",
    "df_resid": "dof",
    "df_model": "rank",
    "resid": "residuals(X, y)",
    "fittedvalues": "predict(X)",
    "cov_params": "cov",
    "fvalue": "f_statistic",
    "f_test": 'test("a = b")',
    "wald_test": 'test("a = b")',
    "wald_test_terms": "anova()",
    "t_test": 'contrast("a - b")',
    "get_prediction": "predict_interval(X)",
    "get_influence": "influence(X, y)",
    "get_robustcov_results": 'mmse.fit(..., cov_type="HC3")',
    **{f"HC{n}_se": f'mmse.fit(..., cov_type="HC{n}").stderr' for n in range(4)},
    "scale": "residual_std ** 2",
    "mse_resid": "residual_std ** 2",
    "ssr": "mse * moments.total_weight",
    "condition_number": "condition, which is its square",
    "eigenvals": "moments.eigenvalues",
    "coef_": "coef",
    "intercept_": "intercept",
    "se": "stderr",
    "confint": "conf_int()",
    "tidy": "table()",
}


# Questions that a `Solution` answers, and a `Solutions` does not.
_FOR_ONE_FIT = ("anova", "contrast", "explain", "influence", "residuals", "test")


def make_attribute_error(fit: object, name: str, is_single: bool = True) -> AttributeError:
    """Make the error for a name that a fit lacks. It gives ours, if the name is a familiar one."""
    hint = f"; in mmse, use {_OURS[name]}" if name in _OURS else ""
    if name in _FOR_ONE_FIT or _OURS.get(name, "").startswith(_FOR_ONE_FIT):
        hint += (
            "" if is_single else "; ask that of one member, such as fits[0] or fits.group(label)"
        )
    message = f"{type(fit).__name__!r} object has no attribute {name!r}{hint}"
    return AttributeError(message, name=name, obj=fit)
