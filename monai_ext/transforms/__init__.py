"""MONAI transforms for (B-scans, rows, A-scans) images. `Xd` is the dictionary form of `X`."""

from monai_ext.transforms.absence import RandDropout, RandNonRetina, RandDropoutd, RandNonRetinad
from monai_ext.transforms.base import BScans, RandBScanTransform, RandBScanTransformd
from monai_ext.transforms.coordinates import AddCoordinates, AddCoordinatesd
from monai_ext.transforms.device import RandIntensity, RandAveraging, RandSpeckle, RandJpeg, RandPadding, RandBurntIn, RandIntensityd, RandAveragingd, RandSpeckled, RandJpegd, RandPaddingd, RandBurntInd
from monai_ext.transforms.disease import RandCysts, RandSubretinalFluid, RandDrusen, RandAtrophy, RandMembrane, RandBrightFoci, RandHole, RandCystsd, RandSubretinalFluidd, RandDrusend, RandAtrophyd, RandMembraned, RandBrightFocid, RandHoled
from monai_ext.transforms.flatten import Flatten, Flattend
from monai_ext.transforms.grid import LoadScand, ToModelGridd, ToSurfacesd
from monai_ext.transforms.intensity import RemovePadding, NormalizeBScans, CompensateShadows, RemovePaddingd, NormalizeBScansd, CompensateShadowsd
from monai_ext.transforms.layers import RandLayerThickness, RandLayerContrast, RandVessels, RandLayerThicknessd, RandLayerContrastd, RandVesselsd
from monai_ext.transforms.noise import RandOCTNoise, RandOCTNoised
from monai_ext.transforms.outline import EstimateOutline, EstimateOutlined
from monai_ext.transforms.sdf import SignedDistance, SignedDistanced
from monai_ext.transforms.spatial import RandGeometry, RandGeometryd

__all__ = ['AddCoordinates', 'AddCoordinatesd', 'BScans', 'CompensateShadows', 'CompensateShadowsd', 'EstimateOutline', 'EstimateOutlined', 'Flatten', 'Flattend', 'LoadScand', 'NormalizeBScans', 'NormalizeBScansd', 'RandAtrophy', 'RandAtrophyd', 'RandAveraging', 'RandAveragingd', 'RandBScanTransform', 'RandBScanTransformd', 'RandBrightFoci', 'RandBrightFocid', 'RandBurntIn', 'RandBurntInd', 'RandCysts', 'RandCystsd', 'RandDropout', 'RandDropoutd', 'RandDrusen', 'RandDrusend', 'RandGeometry', 'RandGeometryd', 'RandHole', 'RandHoled', 'RandIntensity', 'RandIntensityd', 'RandJpeg', 'RandJpegd', 'RandLayerContrast', 'RandLayerContrastd', 'RandLayerThickness', 'RandLayerThicknessd', 'RandMembrane', 'RandMembraned', 'RandNonRetina', 'RandNonRetinad', 'RandOCTNoise', 'RandOCTNoised', 'RandPadding', 'RandPaddingd', 'RandSpeckle', 'RandSpeckled', 'RandSubretinalFluid', 'RandSubretinalFluidd', 'RandVessels', 'RandVesselsd', 'RemovePadding', 'RemovePaddingd', 'SignedDistance', 'SignedDistanced', 'ToModelGridd', 'ToSurfacesd']
