from attobarn.analysis.agents import codebases

INDEXES = codebases.indexes(analysis)


for number, (codebase_name, index_mark) in enumerate(INDEXES.items(), 1):

    rule:
        """No model: index a codebase in its container, for the agents to look things up in."""
        name:
            f"index_{codebase_name if codebase_name.isidentifier() else number}"
        input:
            lacking(plan.working_images) if lacking([index_mark]) else [],
        output:
            index_mark,
        log:
            f"logs/index_{codebase_name}.log",
        localrule: True
        params:
            codebase=codebase_name,
        run:
            step(log, "index", params.codebase)
