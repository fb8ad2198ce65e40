"""Stands in for Slicer's `SampleData` module."""

from types import SimpleNamespace

sources = {}


class SampleDataLogic:
    @staticmethod
    def registerCustomSampleDataSource(
        category, sampleName, uris, fileNames, nodeNames, customDownloader=None, thumbnailFileName=None
    ):
        assert len(uris) == len(fileNames) == len(nodeNames)
        sources[sampleName] = SimpleNamespace(customDownloader=customDownloader, thumbnail=thumbnailFileName)
