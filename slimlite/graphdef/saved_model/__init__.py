"""SavedModels: a folder with MetaGraphs, their signatures, a checkpoint and assets."""
