"""Recognising the reports in a study folder of format 1, which has no index of the files that tierbench wrote."""

import re
from pathlib import Path

_HEADERS = {
    "tables/algorithm_scores": "tier,ensemble,algorithm,datasets,goodness,auc,nmse,",
    "tables/checks": "check,statistic,df,p\n",
    "tables/consistency": "dataset,tier,algorithm,metric,splits,mean,sd,lowest,",
    "tables/contrasts": "response,contrast,estimate,se,t,df,p,p_holm,",
    "tables/*effects": "effect,effect_size,p_pillai,p_sign_flip,",
    "tables/ensembles": "tier,ensemble,datasets,measure,difference,",
    "tables/kept_features": "dataset,algorithm,feature,splits,kept_in\n",
    "tables/*manova": "effect,test,statistic,approx_f,num_df,den_df,p\n",
    "tables/measures": "dataset,task,tier,algorithm,split,((accuracy,)?(log_loss,)?k|rmse),",
    "tables/ranks": "response,test,contrast,statistic,p,p_holm\n",
    "tables/side_by_side": "dataset,tier,algorithm,metric,score,score_low,",
    "tables/tier_gains": "situation,datasets,choice,tier,against,",
    "tables/tier_scores": "dataset,task,size,tier,tier_rank,axis,fraction,goodness,",
    "tables/*univariate": "response,effect,ss,num_df,error_ss,den_df,",
    "comparison": "study,against,level,name,datasets,",
    "importance": "column,importance,share\n",
    "values": "row,(class,)?column,value,shap,base,",
    "reasons": "row,(class,)?column,value,shap,base,",
    "redundant": "column,other,strength\n",
}
_PAGES = {
    "html": r"(?s:.*)<footer>Made by tierbench\.</footer>",
    "md": r"# .*\n\n.*\n\n## .*\n\n- ",
    "tex": r"\\documentclass.*\n.*\n\\usepackage\{array,booktabs,graphicx,iftex,longtable,parskip\}\n",
}
#: How each file begins.
_PREFIXES = {
    **{f"{name.replace('*', prefix)}.csv": text for name, text in _HEADERS.items() for prefix in ("", "richness_")},
    **{f"{name}.{kind}": text for kind, text in _PAGES.items() for name in ("report", "comparison", "explanation")},
}
_FIGURE = re.compile(r"figures/(tradeoff|profiles|richness|ranks|win_rates|heat_map)\.(?:svg|pdf)")


def format_1_files(folder: Path) -> list[str]:
    """Return the tables, pages and figures that tierbench wrote to a study's folder, or to one of its explanations."""
    study = folder.parent.parent if folder.parent.name == "explanations" else folder
    if not (study / "study.sqlite").is_file():
        return []
    texts = {name: path.read_text("utf-8", "replace") for name in _PREFIXES if (path := folder / name).is_file()}
    written = [name for name, text in texts.items() if re.match(_PREFIXES[name], text)]
    shown = {figure for name in written for figure in _FIGURE.findall(texts[name])}
    figures = (f"figures/{figure}.{kind}" for figure in shown for kind in ("svg", "pdf"))
    return [*written, *(name for name in figures if (folder / name).is_file())]
